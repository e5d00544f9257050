import type { Subscription } from "../../api/subscription.ts";
import type { Metrics } from "../../kube/metrics.ts";
import { destinationOf } from "../settings.ts";
import type { Summary } from "../status/conditions.ts";
import { identity, identityOf } from "../status/metrics.ts";

/** The histograms of OCM's controller, for dashboards and alerts that were written for it. */

const steps = {
  pull: { name: "git_%_pull_time", help: "reading and rendering a Git revision" },
  local: { name: "local_deployment_%_time", help: "applying to this cluster" },
  fleet: { name: "propagation_%_time", help: "delivering to managed clusters" },
};

const buckets = [50, 250, 1000, 5000, 30_000, 120_000];

/** `startedAt` is on the scale of `performance.now()`. */
export function recordStep(
  metrics: Metrics,
  subscription: Subscription,
  step: keyof typeof steps,
  hasFailed: boolean,
  startedAt: number,
): void {
  const result = hasFailed ? "failed" : "successful";
  const name = steps[step].name.replace("%", result);
  const help = `Milliseconds spent ${steps[step].help}, where that ${hasFailed ? "failed" : "succeeded"}.`;
  metrics.observe({ name, help, labels: identity, buckets }, identityOf(subscription), performance.now() - startedAt);
}

/** Without a summary, the reconcile threw. One that had nothing to deliver, as when paused, is not counted. */
export function recordReconcile(
  metrics: Metrics,
  subscription: Subscription,
  summary: Summary | undefined,
  startedAt: number,
): void {
  const { objects, fleet } = summary?.result ?? {};
  if (summary && !objects && !fleet) return;
  const hasFailed =
    !summary ||
    objects?.outcomes.some(({ verdict }) => verdict.state === "failed") ||
    fleet?.clusters.some(({ sync }) => sync === "Failed");
  const step = destinationOf(subscription) === "fleet" ? "fleet" : "local";
  recordStep(metrics, subscription, step, Boolean(hasFailed), startedAt);
}
