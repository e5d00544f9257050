import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { byVersion, releaseOf } from "../../subscription/image-sets/release.ts";
import { standbysAmong } from "../../subscription/image-sets/switch-plan.ts";
import { type DashboardSnapshot, type ImageSetView, inNaturalOrder, worstFirst } from "../model.ts";
import type { Observed } from "../observer.ts";
import { clustersOf } from "./clusters.ts";
import { fleetOf, type ReportCache, type SubscriptionWithReports } from "./fleet.ts";
import { contextOf, hubOf } from "./hub.ts";
import { notifierAlerts } from "./notifiers.ts";
import { curationOf, upgradeOf } from "./operations.ts";
import { chainsOf } from "./promotions.ts";
import type { Suggest } from "./remedies.ts";
import { subscriptionAlerts, withStatusCopies } from "./subscriptions.ts";
import { merged } from "./verdicts.ts";
import { versionViewsOf } from "./versions.ts";

export function snapshotOf(
  observed: Observed,
  now: number,
  suggest: Suggest,
  parsedReports: ReportCache = new WeakMap(),
): Omit<DashboardSnapshot, "origin"> {
  const context = contextOf(observed, now, suggest);
  const [statuses, reports] = [byKey(observed.statuses), byKey(observed.reports)];
  const subscribed = inOrder(observed.subscriptions).map((stored): SubscriptionWithReports => {
    const key = fullName(stored.metadata);
    const details = statuses.get(key);
    return { subscription: withStatusCopies(stored, details), details, report: reports.get(key) };
  });
  const subscriptions = subscribed.map(({ subscription }) => subscription);
  const standbys = standbysAmong(subscriptions, observed.imageSets);
  const ofSubscriptions = subscriptions.flatMap((each) =>
    subscriptionAlerts(each, standbys.get(fullName(each.metadata)), context),
  );
  const clusters = clustersOf(inOrder(observed.clusters), observed.requests, context);
  const operations = [
    ...inOrder(observed.upgrades).map((upgrade) => upgradeOf(upgrade, context)),
    ...inOrder(observed.curators).map((curator) => curationOf(curator, context)),
  ].sort((a, b) => worstFirst(a.view, b.view));
  const { hub, alerts: ofHub } = hubOf(observed, context);
  return {
    hub,
    alerts: [
      ...ofHub,
      ...ofSubscriptions.filter(({ urgency }) => urgency !== "unknown"),
      ...merged(ofSubscriptions.filter(({ urgency }) => urgency === "unknown")),
      ...clusters.alerts,
      ...operations.flatMap(({ alerts }) => alerts),
      ...inOrder(observed.notifiers).flatMap((notifier) => notifierAlerts(notifier, suggest)),
    ],
    fleet: fleetOf(subscribed, clusters.views, parsedReports, context),
    promotions: chainsOf(subscriptions),
    imageSets: imageSetsOf(inOrder(observed.imageSets)),
    versions: versionViewsOf(observed),
    operations: operations.map(({ view }) => view),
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
