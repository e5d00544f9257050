import { secondsBuckets } from "../kube/metrics.ts";

export const sourceChecks = {
  name: "fleetsync_source_check_duration_seconds",
  help: "Checks of a repository's refs or index.",
  labels: ["type", "result"],
  buckets: secondsBuckets,
} as const;

export const sourceFetches = {
  name: "fleetsync_source_fetch_duration_seconds",
  help: "Downloads of a commit or a chart that the cache lacked.",
  labels: ["type", "result"],
  buckets: secondsBuckets,
} as const;

export const webhookDeliveries = {
  name: "fleetsync_webhook_deliveries_total",
  help: "Requests to /webhook, by the status of the answer.",
  labels: ["code"],
} as const;

/** Runs a request to a source, and may time it. */
export type Meter = <T>(request: () => Promise<T>) => Promise<T>;

export const unmetered: Meter = (request) => request();
