import type { Problem } from "../../api/problem.ts";
import type { PruneLimit } from "../../apply/rules/prune-guard.ts";
import type { PrunePlan, RemovalFacts } from "../../apply/rules/removal.ts";
import { planPrune } from "../../apply/rules/removal.ts";
import type { DesiredObjects } from "../../apply/works/desired-objects.ts";
import type { Work, WorkProgress } from "../../apply/works/work.ts";
import type { WorkDiff } from "../../apply/works/work-diff.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import type { Hook } from "./hooks/jobs.ts";

/** One cluster: what it has, and how that differs from what it should have. */
export interface ClusterState {
  readonly name: string;
  readonly isUnreachable: boolean;
  /** It is not in the placement's decisions at present, so its works are left as they are. */
  readonly isKept: boolean;
  readonly works: readonly Work[];
  readonly progress: WorkProgress | undefined;
  /** Why nothing can be sent to this cluster. */
  readonly problem?: Problem;
  /** Absent when its objects cannot be worked out. */
  readonly diff?: ClusterDiff;
}

export interface ClusterDiff extends WorkDiff {
  readonly desired: DesiredObjects;
  /** Desired objects that another Subscription keeps there, by key, each with the message. */
  readonly conflicts: ReadonlyMap<string, string>;
  /** The keys of the objects that are new to these works and that no other work carried. */
  readonly unclaimed: readonly string[];
  /** What happens to the undeclared objects. */
  readonly prune: PrunePlan<WorkManifest>;
  readonly sizeBefore: number;
}

/** How one revision differs from what the clusters have. */
export interface FleetDiff {
  readonly revision: string;
  readonly source: string;
  readonly clusters: readonly ClusterState[];
  readonly hooks: readonly Hook[];
  readonly guessedKinds: readonly string[];
  /** A hash of the revision and its settings. */
  readonly origin: string;
  /** A hash of what they render to. */
  readonly content: string;
}

/** What other Subscriptions have or want on one cluster. */
export interface OtherClaims {
  /** Another owner's work carries the object. */
  isClaimed(key: string): boolean;
  /** Why that owner keeps it from us, if it does. */
  conflictOver(manifest: WorkManifest): string | undefined;
  removalFacts(manifest: WorkManifest): RemovalFacts;
}

/** The objects that a change would add to the works. */
export function additionsIn({ changes }: WorkDiff): WorkManifest[] {
  return changes.flatMap(({ desired, current }) =>
    desired.isImplied || current?.isImplied === false ? [] : [desired],
  );
}

export function diffCluster(
  { progress }: ClusterState,
  desired: DesiredObjects,
  diff: WorkDiff,
  others: OtherClaims,
  limit: PruneLimit | undefined,
): ClusterDiff {
  const conflicts = new Map<string, string>();
  const unclaimed: string[] = [];
  for (const manifest of additionsIn(diff)) {
    const conflict = others.conflictOver(manifest);
    if (conflict) conflicts.set(manifest.key, conflict);
    else if (!others.isClaimed(manifest.key)) unclaimed.push(manifest.key);
  }
  const sizeBefore = Math.min(progress?.size ?? diff.size, diff.size);
  const prune = planPrune(diff.undeclared, others.removalFacts, { sizeBefore, declared: desired.size, limit });
  return { ...diff, desired, conflicts, unclaimed, prune, sizeBefore };
}

/** The undeclared objects that may leave the works. */
export function removableIn({ prune }: ClusterDiff): WorkManifest[] {
  return prune.hold ? [...prune.released] : [...prune.released, ...prune.deletions];
}

export function needsUpdate(diff: ClusterDiff): boolean {
  return diff.changes.length > 0 || diff.isMoving || diff.changesExecutor || removableIn(diff).length > 0;
}

/** Everything desired is there, applied and healthy, by the agent's report on this very content. */
export function isDone({ diff, isUnreachable, isKept }: ClusterState): boolean {
  if (!diff || isUnreachable || isKept) return false;
  return !needsUpdate(diff) && diff.unready.length + diff.desired.refusals.length === 0;
}

/** Why the last write to each cluster's works failed, by the cluster's name. */
export type WriteErrors = ReadonlyMap<string, Problem>;

export function withWriteErrors(clusters: readonly ClusterState[], errors: WriteErrors): ClusterState[] {
  return clusters.map((cluster) => {
    const problem = cluster.diff && errors.get(cluster.name);
    return problem ? { ...cluster, problem } : cluster;
  });
}
