import {
  configUsedBy,
  type FindWorkload,
  reasonToKeepConfig,
  stillRollingOut,
  workloadId,
} from "../rules/config-in-use.ts";
import { manifestsOf, newestProgress, type Work } from "./work.ts";
import type { WorkDiff } from "./work-diff.ts";

/** The rule of `config-in-use.ts` for works, which must note a use when a write takes it out of a workload. */

/** By `refKey`: the workloads that named an object before their last change, and have yet to roll that out. */
export function formerUsersAfter(works: readonly Work[], diff: WorkDiff): Record<string, string[]> | undefined {
  const find = findIn(diff);
  const noted = Object.entries(newestProgress(works)?.formerUsers ?? {});
  const users = new Map(noted.map(([key, ids]) => [key, stillRollingOut(ids, find)]));
  for (const { current, desired } of diff.changes) {
    const stillUsed = configUsedBy(desired.ref, desired.body);
    for (const key of current ? configUsedBy(current.ref, current.body) : [])
      if (!stillUsed.includes(key)) users.set(key, [...new Set([...(users.get(key) ?? []), workloadId(desired.ref)])]);
  }
  const carried = new Set(users.size > 0 ? manifestsOf(works).map(({ key }) => key) : []);
  const entries = [...users].filter(([key, ids]) => ids.length > 0 && carried.has(key));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Why an undeclared object must stay in the works, if it must. */
export function reasonToKeepInWorks(works: readonly Work[], diff: WorkDiff, key: string): string | undefined {
  return reasonToKeepConfig(newestProgress(works)?.formerUsers?.[key], findIn(diff));
}

/**
 * The number of objects against which the size of a deletion is judged. Old ConfigMaps and Secrets pile up while a
 * workload fails to roll out, and unless they are counted, deleting them would look like deleting everything.
 */
export function sizeWithKeptConfig(works: readonly Work[]): number | undefined {
  const progress = newestProgress(works);
  return progress && progress.size + Object.keys(progress.formerUsers ?? {}).length;
}

function findIn({ changes, unready, paused }: WorkDiff): FindWorkload {
  return (id) => {
    const unfinished = [
      ...changes.map(({ desired }) => desired),
      ...unready.filter(({ state }) => state !== "Unknown"),
      ...paused,
    ];
    const ref = unfinished.find((each) => workloadId(each.ref) === id)?.ref;
    return ref && { ref, hasRolledOut: false };
  };
}
