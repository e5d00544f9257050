import type { HookRecord } from "../../api/inventory.ts";
import { describeRef, type KubeObject } from "../../api/object.ts";
import type { Problem } from "../../api/problem.ts";
import type { SubscriptionState } from "../../api/subscription.ts";
import { count, firstFew } from "../../api/text.ts";
import type { WorksByCluster } from "../../apply/works/work-cache.ts";
import type { Site } from "./cluster-state.ts";
import { healthOfParts, type Line } from "./cluster-status.ts";
import type { Selection } from "./placement/selection.ts";

export interface Held {
  readonly why: string;
  readonly count: number;
  readonly objects: readonly string[];
}

/** All that one reconcile learned of the managed clusters. */
export interface FleetOutcome {
  readonly lines: readonly Line[];
  /** What holds up every cluster: a hook, the placement or a halted rollout. */
  readonly obstacle?: Problem;
  /** What is left once every cluster is served. */
  readonly posthook?: Problem;
  readonly rollout?: SubscriptionState["rollout"];
  readonly held?: Held;
  readonly hooks?: HookRecord;
  readonly objects?: readonly KubeObject[];
  readonly notices: readonly string[];
  /** A hash of the revision's objects, once its rollout has completed. */
  readonly proven?: string;
  readonly usedApproval?: boolean;
  /** Another Subscription's next step may change this. */
  readonly waitsOnOthers?: boolean;
  readonly wakeAt?: number;
}

/** The clusters that have no site. */
export function otherLines(
  { leaving, refused, unknown }: Selection,
  shipped: WorksByCluster,
  namespace: string,
): Line[] {
  const unbound = `it is in no cluster set that is bound to "${namespace}"; create a ManagedClusterSetBinding there`;
  const leaves = (name: string): Line => ({ name, sync: "Leaving", health: healthOfParts(shipped.get(name) ?? []) });
  return [
    ...leaving.filter((name) => !refused.includes(name)).map(leaves),
    ...refused.map(
      (name): Line => ({ name, sync: "Failed", health: "Unknown", reason: "ClusterRefused", message: unbound }),
    ),
    ...unknown.map(
      (name): Line => ({ name, sync: "Unreachable", health: "Unknown", message: "no such cluster has joined" }),
    ),
  ];
}

/** Everything that an approval would release, so that it is asked for once and not stage by stage. */
export function heldIn(
  sites: readonly Site[],
  lost: { clusters: readonly string[]; why: string | undefined },
  shipped: WorksByCluster,
): Held | undefined {
  const holding = sites.filter(({ gap }) => gap?.hold);
  const why = lost.why ?? holding[0]?.gap?.hold;
  if (!why) return undefined;
  const places = new Map<string, string[]>();
  const add = (object: string, cluster: string): unknown =>
    places.get(object)?.push(cluster) ?? places.set(object, [cluster]);
  const losing = lost.why ? lost.clusters : [];
  for (const cluster of losing) {
    const parcels = (shipped.get(cluster) ?? []).flatMap(({ parcels }) => [...parcels.values()]);
    for (const { ref, isOrphaned } of parcels) if (!isOrphaned) add(describeRef(ref), cluster);
  }
  for (const { name, gap } of holding) for (const { ref } of gap?.deletions ?? []) add(describeRef(ref), name);
  const where = (clusters: string[]): string =>
    clusters.length > 3 ? `${count(clusters.length, "cluster")} (${firstFew(clusters, 3, ", ")})` : clusters.join(", ");
  return {
    why,
    count: [...places.values()].reduce((sum, { length }) => sum + length, 0),
    objects: Array.from(places, ([object, clusters]) => `${object} on ${where(clusters)}`),
  };
}

export function noticesIn(sites: readonly Site[]): string[] {
  const awaited = sites.flatMap(({ gap }) =>
    Array.from(gap?.awaited ?? [], ([{ ref }, why]) => `${describeRef(ref)}: ${why}`),
  );
  return [...new Set(awaited)];
}
