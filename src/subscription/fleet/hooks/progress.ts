import type { HookRecord } from "../../../api/inventory.ts";
import { digestOf } from "../../../api/json.ts";
import type { AnsibleHook } from "./jobs.ts";

/** One run of a revision's hooks. They run once for each rollout, and again when the clusters change. */
export interface AnsibleHookRunKey {
  readonly hooks: readonly AnsibleHook[];
  readonly run: string;
  readonly clusters: readonly string[];
}

export function isRecordOf(record: HookRecord | undefined, { hooks, run, clusters }: AnsibleHookRunKey): boolean {
  // Clusters that come and go while the prehooks run are taken together, in one run afterwards.
  const isInPrehooks = hooks[record?.finished ?? 0]?.type === "prehook";
  return record?.run === run && (record.clusters === digestOf(clusters) || isInPrehooks);
}

export function hasPendingPrehooks(record: HookRecord | undefined, key: AnsibleHookRunKey): boolean {
  const finished = record && isRecordOf(record, key) ? record.finished : 0;
  return key.clusters.length > 0 && key.hooks[finished]?.type === "prehook";
}
