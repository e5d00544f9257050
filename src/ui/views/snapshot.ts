import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { byVersion, releaseOf } from "../../subscription/image-sets/release.ts";
import { type DashboardSnapshot, type ImageSetView, inNaturalOrder, worstFirst } from "../model.ts";
import type { Observed } from "../observer.ts";
import { clusterAlerts, clusterView } from "./clusters.ts";
import { fleetOf, type ReportCache, type SubscriptionWithReports } from "./fleet.ts";
import { curationOf, operationAlerts, upgradeOf } from "./operations.ts";
import type { Suggest } from "./remedies.ts";
import { subscriptionAlerts, withStatusCopies } from "./subscriptions.ts";
import { versionViewsOf } from "./versions.ts";

export function snapshotOf(
  observed: Observed,
  suggest: Suggest,
  parsedReports: ReportCache = new WeakMap(),
): Omit<DashboardSnapshot, "origin"> {
  const [statuses, reports] = [byKey(observed.statuses), byKey(observed.reports)];
  const subscribed = inOrder(observed.subscriptions).map((stored): SubscriptionWithReports => {
    const key = fullName(stored.metadata);
    const details = statuses.get(key);
    return { subscription: withStatusCopies(stored, details), details, report: reports.get(key) };
  });
  const clusters = inOrder(observed.clusters).map(clusterView);
  const operations = [
    ...inOrder(observed.upgrades).map((upgrade) => upgradeOf(upgrade, suggest)),
    ...inOrder(observed.curators).map((curator) => curationOf(curator, suggest)),
  ].sort(worstFirst);
  return {
    alerts: [
      ...subscribed.flatMap(({ subscription }) => subscriptionAlerts(subscription, suggest)),
      ...clusterAlerts(clusters, observed.requests, suggest),
      ...operations.flatMap(operationAlerts),
    ],
    fleet: fleetOf(subscribed, clusters, parsedReports),
    imageSets: imageSetsOf(inOrder(observed.imageSets)),
    versions: versionViewsOf(observed),
    operations,
  };
}

function byKey<T extends KubeObject>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [fullName(object.metadata), object]));
}

function inOrder<T extends KubeObject>(objects: readonly T[]): T[] {
  return objects.toSorted((a, b) => inNaturalOrder(fullName(a.metadata), fullName(b.metadata)));
}

/** Newest first. */
function imageSetsOf(sets: readonly ClusterImageSet[]): ImageSetView[] {
  return sets
    .map((set) => ({ set, release: releaseOf(set) }))
    .sort((a, b) => (a.release && b.release ? byVersion(b, a) : byVersion(a, b)))
    .map(({ set, release }) => {
      const { name, labels = {} } = set.metadata;
      return {
        name,
        channel: labels[imageSetLabels.channel],
        version: release?.version.version,
        architecture: release?.architecture,
        isVisible: labels[imageSetLabels.visible] === "true",
        hiddenBecause: labels[imageSetLabels.hidden],
        owner: markOn(set),
      };
    });
}
