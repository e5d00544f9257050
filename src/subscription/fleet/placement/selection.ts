import type { ClusterTest } from "../../../api/placement/predicates.ts";
import { clusterTaints } from "../../../api/registration/keys.ts";
import { clusterCondition, type ManagedCluster } from "../../../api/registration/managed-cluster.ts";

export interface DecisionGroup {
  readonly name: string;
  readonly clusters: readonly string[];
}

/** What a Subscription's placement says at present. */
export interface Choice {
  readonly chosen: ReadonlySet<string>;
  /** The clusters were named or decided on, so one that the namespace may not use is worth an error. */
  readonly isExplicit: boolean;
  /** False while `chosen` may lack clusters that belong in it. None loses its objects then. */
  readonly isComplete: boolean;
  /** The reason for that, if it needs a person. */
  readonly fault?: string;
  /** Present where the Subscription itself names or selects the clusters. */
  readonly matches?: ClusterTest;
  /** The full name of the Placement or PlacementRule that decides. */
  readonly placement?: string;
  /** Present where a scheduler decides, which also drops clusters that are only unreachable. */
  readonly scheduling?: {
    /** Whether a cluster fits, taints and conditions aside. */
    readonly fits: ClusterTest;
    /** Every cluster that fits and is available gets chosen. */
    readonly takesAll: boolean;
  };
  /** The decision groups in order, with the given clusters put back into theirs. */
  groupsWith?(absent: readonly ManagedCluster[]): DecisionGroup[];
}

export interface ClusterSelection {
  /** In order of name. */
  readonly selected: readonly ManagedCluster[];
  /** Not chosen, yet not known to be unwanted. Their objects stay as they are. */
  readonly kept: readonly ManagedCluster[];
  /** They have been sent objects, and are no longer wanted. */
  readonly leaving: readonly string[];
  /** Chosen, but in no set that is bound to the namespace. */
  readonly refused: readonly string[];
  /** Chosen, but not registered. */
  readonly unknown: readonly string[];
  readonly groups: readonly DecisionGroup[];
  readonly isComplete: boolean;
  readonly fault: string | undefined;
  /** When a cluster stops being kept, unless it is chosen by then. */
  readonly wakeAt: number | undefined;
}

export interface SelectionInput {
  readonly clusters: ReadonlyMap<string, ManagedCluster>;
  readonly choice: Choice;
  /** Whether the Subscription's namespace may use a cluster. */
  readonly isAllowed: ClusterTest;
  /** The clusters that have been sent objects. */
  readonly served: Iterable<string>;
  /** For each cluster that was seen chosen while available, since when it had been available. This is updated. */
  readonly seenChosen: Map<string, string | undefined>;
  readonly now: number;
}

/** How long a scheduler has to take back a cluster that has returned. */
const returnGrace = 5 * 60_000;
const unreachableTaints: readonly string[] = Object.values(clusterTaints);

export function isUnreachable(cluster: ManagedCluster): boolean {
  const isTainted = cluster.spec?.taints?.some(({ key }) => unreachableTaints.includes(key));
  return isTainted || (clusterCondition(cluster, "available")?.status ?? "True") !== "True";
}

const availableSince = (cluster: ManagedCluster): string | undefined =>
  clusterCondition(cluster, "available")?.lastTransitionTime;

/** A cluster that is gone or going is left out altogether: registration withdraws its objects. */
export function select(input: SelectionInput): ClusterSelection {
  const { clusters, choice, isAllowed, served, seenChosen, now } = input;
  const present = (name: string): ManagedCluster[] => {
    const cluster = clusters.get(name);
    return cluster && !cluster.metadata.deletionTimestamp ? [cluster] : [];
  };
  const names = [...choice.chosen].sort();
  const chosen = names.flatMap(present);
  const selected = chosen.filter(isAllowed);
  for (const name of seenChosen.keys()) if (!clusters.has(name)) seenChosen.delete(name);
  for (const cluster of selected)
    if (!isUnreachable(cluster)) seenChosen.set(cluster.metadata.name, availableSince(cluster));

  // Even before it has been sent anything, an unreachable canary must hold its place in the stages.
  const expected = [...clusters.values()].filter(
    (each) => choice.scheduling?.takesAll && isUnreachable(each) && choice.scheduling.fits(each) && isAllowed(each),
  );
  const nameOf = ({ metadata }: ManagedCluster): string => metadata.name;
  const isSelected = new Set(selected.map(nameOf));
  const others = [...new Set([...served, ...expected.map(nameOf)])]
    .filter((name) => !isSelected.has(name))
    .sort()
    .flatMap(present);
  const ends = new Map(others.map((cluster) => [cluster, keptUntil(cluster, input)]));
  const kept = others.filter((cluster) => (ends.get(cluster) ?? 0) > now);
  const wakeAt = Math.min(...[...ends.values()].filter((end) => end > now));
  return {
    selected,
    kept,
    leaving: others.filter((cluster) => (ends.get(cluster) ?? 0) <= now).map(nameOf),
    refused: choice.isExplicit ? chosen.filter((cluster) => !isAllowed(cluster)).map(nameOf) : [],
    unknown: names.filter((name) => !clusters.has(name)),
    groups: choice.groupsWith?.(kept) ?? [],
    isComplete: choice.isComplete,
    fault: choice.fault,
    wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
  };
}

/** A cluster is available again some time before the decisions say so, and must not look deselected in between. */
function keptUntil(cluster: ManagedCluster, { choice, isAllowed, seenChosen }: SelectionInput): number {
  if (!choice.isComplete) return Infinity;
  if (!isAllowed(cluster) || !choice.scheduling?.fits(cluster)) return 0;
  const isBarred = cluster.spec?.taints?.some(({ effect }) => effect === "NoSelect");
  if (isUnreachable(cluster) || (choice.scheduling.takesAll && !isBarred)) return Infinity;
  const since = availableSince(cluster);
  if (!since || seenChosen.get(cluster.metadata.name) === since) return 0;
  return Date.parse(since) + returnGrace;
}

/** The names of the selected and the kept clusters, in order. */
export function chosenClusters({ selected, kept }: ClusterSelection): string[] {
  return [...selected, ...kept].map(({ metadata }) => metadata.name).sort();
}
