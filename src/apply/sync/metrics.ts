import { type Metrics, secondsBuckets } from "../../kube/metrics.ts";
import type { SyncResult } from "../result.ts";

const syncs = {
  name: "fleetsync_sync_duration_seconds",
  help: "Passes of the apply pipeline, by the kind that declares the objects.",
  labels: ["owner", "result"],
  buckets: secondsBuckets,
} as const;

const writes = {
  name: "fleetsync_object_writes_total",
  help: "Objects created, configured, adopted, repaired after drift, recreated, or deleted.",
  labels: ["owner", "action"],
} as const;

const actions = ["created", "configured", "adopted", "repaired", "recreated"] as const;

/** Measures one sync for an owner of the given kind. */
export async function measureSync(
  metrics: Metrics,
  owner: string,
  signal: AbortSignal,
  sync: () => Promise<SyncResult>,
): Promise<SyncResult> {
  const startedAt = performance.now();
  const observe = (result: string): void =>
    metrics.observe(syncs, { owner, result }, (performance.now() - startedAt) / 1000);
  const result = await sync().catch((error: unknown) => {
    observe(signal.aborted ? "superseded" : "failure");
    throw error;
  });

  const states = new Map<string, number>();
  for (const { verdict } of result.outcomes) states.set(verdict.state, (states.get(verdict.state) ?? 0) + 1);
  // Zeroes too: Prometheus sees no increase in a counter's first value.
  for (const action of actions) metrics.count(writes, { owner, action }, states.get(action) ?? 0);
  metrics.count(writes, { owner, action: "deleted" }, result.pruned?.deleted.length ?? 0);
  if (states.has("failed") || result.pruned?.failed.length) observe("failure");
  else observe(states.has("waiting") ? "waiting" : "success");
  return result;
}
