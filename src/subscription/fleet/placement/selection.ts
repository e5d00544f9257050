import type { ClusterTest } from "../../../api/placement/predicates.ts";
import { clusterTaints } from "../../../api/registration/keys.ts";
import { clusterCondition, type ManagedCluster } from "../../../api/registration/managed-cluster.ts";

export interface Group {
  readonly name: string;
  readonly clusters: readonly string[];
}

/** What a Subscription's placement says at present. */
export interface Choice {
  readonly chosen: ReadonlySet<string>;
  /** The clusters were named or decided on, so one that is out of reach is worth an error. */
  readonly isExplicit: boolean;
  /** False while `chosen` may lack clusters that belong in it. None loses its objects then. */
  readonly isComplete: boolean;
  /** The reason for that, if it needs a person. */
  readonly fault?: string;
  /** Present where a scheduler decides, which also drops clusters that are only out of reach. */
  readonly scheduling?: {
    /** Whether a cluster fits, taints and conditions aside. */
    readonly fits: ClusterTest;
    /** Every cluster that fits and is in good standing gets chosen. */
    readonly takesAll: boolean;
  };
  /** The decision groups in order, with the given clusters put back into theirs. */
  groupsWith?(absent: readonly ManagedCluster[]): Group[];
}

export interface Selection {
  /** In order of name. */
  readonly selected: readonly ManagedCluster[];
  /** Not chosen, yet not known to be unwanted. Their works stay as they are. */
  readonly kept: readonly ManagedCluster[];
  /** They have works, and are no longer wanted. */
  readonly leaving: readonly string[];
  /** Chosen, but in no set that is bound to the namespace. */
  readonly refused: readonly string[];
  /** Chosen, but not registered. */
  readonly unknown: readonly string[];
  readonly groups: readonly Group[];
  readonly isComplete: boolean;
  readonly fault: string | undefined;
  /** When a cluster stops being kept, unless it is chosen by then. */
  readonly wakeAt: number | undefined;
}

export interface Situation {
  readonly clusters: ReadonlyMap<string, ManagedCluster>;
  readonly choice: Choice;
  readonly isInReach: ClusterTest;
  /** The clusters that have works. */
  readonly served: Iterable<string>;
  /** For each cluster that was seen chosen while available, since when it had been available. This is updated. */
  readonly seenChosen: Map<string, string | undefined>;
  readonly now: number;
}

/** How long a scheduler has to take back a cluster that has returned. */
const returnGrace = 5 * 60_000;
const absences: readonly string[] = Object.values(clusterTaints);

export function isAway(cluster: ManagedCluster): boolean {
  const isTainted = cluster.spec?.taints?.some(({ key }) => absences.includes(key));
  return isTainted || (clusterCondition(cluster, "available")?.status ?? "True") !== "True";
}

const availableSince = (cluster: ManagedCluster): string | undefined =>
  clusterCondition(cluster, "available")?.lastTransitionTime;

/** A cluster that is gone or going is left out altogether: registration removes its works. */
export function select(situation: Situation): Selection {
  const { clusters, choice, isInReach, served, seenChosen, now } = situation;
  const present = (name: string): ManagedCluster[] => {
    const cluster = clusters.get(name);
    return cluster && !cluster.metadata.deletionTimestamp ? [cluster] : [];
  };
  const names = [...choice.chosen].sort();
  const chosen = names.flatMap(present);
  const selected = chosen.filter(isInReach);
  for (const name of seenChosen.keys()) if (!clusters.has(name)) seenChosen.delete(name);
  for (const cluster of selected) if (!isAway(cluster)) seenChosen.set(cluster.metadata.name, availableSince(cluster));

  // Even before it has works, an unreachable canary must hold its place in the stages.
  const expected = [...clusters.values()].filter(
    (each) => choice.scheduling?.takesAll && isAway(each) && choice.scheduling.fits(each) && isInReach(each),
  );
  const others = [...new Set([...served, ...expected.map(({ metadata }) => metadata.name)])]
    .sort()
    .flatMap(present)
    .filter((cluster) => !choice.chosen.has(cluster.metadata.name) || !isInReach(cluster));
  const ends = new Map(others.map((cluster) => [cluster, keptUntil(cluster, situation)]));
  const kept = others.filter((cluster) => (ends.get(cluster) ?? 0) > now);
  const wakeAt = Math.min(...[...ends.values()].filter((end) => end > now));
  const nameOf = ({ metadata }: ManagedCluster): string => metadata.name;
  return {
    selected,
    kept,
    leaving: others.filter((cluster) => (ends.get(cluster) ?? 0) <= now).map(nameOf),
    refused: choice.isExplicit ? chosen.filter((cluster) => !isInReach(cluster)).map(nameOf) : [],
    unknown: names.filter((name) => !clusters.has(name)),
    groups: choice.groupsWith?.(kept) ?? [],
    isComplete: choice.isComplete,
    fault: choice.fault,
    wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
  };
}

/** A cluster is available again some time before the decisions say so, and must not look deselected in between. */
function keptUntil(cluster: ManagedCluster, { choice, isInReach, seenChosen }: Situation): number {
  if (!choice.isComplete) return Infinity;
  if (!isInReach(cluster) || !choice.scheduling?.fits(cluster)) return 0;
  const isBarred = cluster.spec?.taints?.some(({ effect }) => effect === "NoSelect");
  if (isAway(cluster) || (choice.scheduling.takesAll && !isBarred)) return Infinity;
  const since = availableSince(cluster);
  if (!since || seenChosen.get(cluster.metadata.name) === since) return 0;
  return Date.parse(since) + returnGrace;
}
