import type { DeletionOrder } from "../../../api/deletion-order.ts";
import type { RolloutRecord } from "../../../api/inventory.ts";
import { digestOf } from "../../../api/json.ts";
import { nameOf, releasesPrune } from "../../../apply/rules/deletion-order.ts";
import type { ClusterDiff, ClusterState } from "../cluster-state.ts";

/** How the stored record of a rollout changes when a revision or an approval arrives. */

/** What a rollout delivers, and the last request for a sync. */
export type RolloutTarget = Pick<RolloutRecord, "origin" | "content" | "values" | "refresh">;

/** A commit that changes no object continues the same rollout, so it neither restarts a soak nor retries a failure. */
export function continues(record: RolloutRecord | undefined, target: RolloutTarget): record is RolloutRecord {
  const isRequested = target.refresh !== undefined && target.refresh !== record?.refresh;
  const isNew =
    (target.origin !== record?.origin || hasOtherValues(record, target)) && target.content !== record?.content;
  return record !== undefined && !isRequested && !isNew;
}

/** Whether a ConfigMap or Secret has changed. One that only a new cluster reads is no change. */
export function hasOtherValues(record: RolloutRecord | undefined, { values = {} }: RolloutTarget): boolean {
  return Object.entries(values).some(([name, hash]) => (record?.values?.[name] ?? hash) !== hash);
}

export function continueOrStart(record: RolloutRecord | undefined, target: RolloutTarget, now: number): RolloutRecord {
  const id = digestOf([record?.id, target, now]);
  // One that is unread for now, as while its clusters' render fails, must still count as changed when it is back.
  if (continues(record, target))
    return { ...record, ...target, values: record.values ? { ...record.values, ...target.values } : target.values };
  return { ...target, id, run: id, phase: "Progressing", healthySince: {} };
}

/** What the record remembers an approval of one cluster's deletions by. */
function holdIdOf({ prune }: ClusterDiff): string {
  return digestOf(prune.deletions.map((each) => (each.cascade?.length ? nameOf(each) : each.key)).sort());
}

/**
 * An approval moves from the Subscription into the record, where it lasts through every stage and covers these very
 * deletions. They go through the stages like any other change. An approval does not end a halt.
 */
export function recordApproval(
  record: RolloutRecord,
  clusters: readonly ClusterState[],
  order: DeletionOrder | undefined,
): { record: RolloutRecord; usedApproval: boolean } {
  const held = clusters.flatMap(({ diff }) => (diff?.prune.hold ? [diff] : []));
  if (held.length === 0) {
    const approved = clusters.every(({ diff }) => diff?.knowsRemovals) ? undefined : record.approved;
    return { record: { ...record, approved }, usedApproval: false };
  }
  const holds = held.filter(({ prune }) => releasesPrune(order, prune.deletions)).map(holdIdOf);
  if (holds.every((id) => record.approved?.includes(id))) return { record, usedApproval: holds.length > 0 };

  const approved = [...new Set([...(record.approved ?? []), ...holds])];
  const isStopped = record.phase === "Halted" || record.phase === "RolledBack";
  const restart = { id: digestOf([record.id, approved]), phase: "Progressing", healthySince: {} } as const;
  return { record: { ...record, approved, ...(!isStopped && restart) }, usedApproval: true };
}

/** The clusters, without the holds that the record has an approval for. */
export function releaseApproved(clusters: readonly ClusterState[], { approved }: RolloutRecord): ClusterState[] {
  const ids = new Set(approved);
  return clusters.map((cluster) => {
    const { diff } = cluster;
    if (!diff?.prune.hold || !ids.has(holdIdOf(diff))) return cluster;
    return { ...cluster, diff: { ...diff, prune: { ...diff.prune, hold: undefined, usesOrder: true } } };
  });
}
