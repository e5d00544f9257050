import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { byVersion, releaseOf } from "../../subscription/image-sets/release.ts";
import { type ImageSetView, inNaturalOrder, type Snapshot, worstFirst } from "../model.ts";
import type { Observed } from "../observer.ts";
import { clusterConcerns, clusterView } from "./clusters.ts";
import { fleetOf, type Subscribed } from "./fleet.ts";
import { curationOf, operationConcerns, upgradeOf } from "./operations.ts";
import type { Suggest } from "./remedies.ts";
import { subscriptionConcerns, withCopies } from "./subscriptions.ts";

export function snapshotOf(observed: Observed, suggest: Suggest): Omit<Snapshot, "origin"> {
  const [statuses, reports] = [byKey(observed.statuses), byKey(observed.reports)];
  const subscribed = inOrder(observed.subscriptions).map((stored): Subscribed => {
    const key = fullName(stored.metadata);
    const details = statuses.get(key);
    return { subscription: withCopies(stored, details), details, report: reports.get(key) };
  });
  const clusters = inOrder(observed.clusters).map(clusterView);
  const operations = [
    ...inOrder(observed.upgrades).map((upgrade) => upgradeOf(upgrade, suggest)),
    ...inOrder(observed.curators).map((curator) => curationOf(curator, suggest)),
  ].sort(worstFirst);
  return {
    concerns: [
      ...subscribed.flatMap(({ subscription }) => subscriptionConcerns(subscription, suggest)),
      ...clusterConcerns(clusters, observed.requests, suggest),
      ...operations.flatMap(operationConcerns),
    ],
    fleet: fleetOf(subscribed, clusters),
    imageSets: imageSetsOf(inOrder(observed.imageSets)),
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
