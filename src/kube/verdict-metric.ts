import type { Cancel } from "./clock.ts";
import type { Metrics } from "./metrics.ts";

const verdicts = {
  name: "fleetsync_verdicts",
  help: "Subscriptions, clusters, upgrades and curators, by their verdict.",
  labels: ["kind", "state", "reason"],
} as const;

/** Counts the objects of one kind by the verdicts that `judge` gives at each scrape. */
export function measureVerdicts(
  metrics: Metrics,
  { kind }: { kind: string },
  judge: () => readonly { state: string; reason: string }[],
): Cancel {
  return metrics.gauge(verdicts, () => judge().map(({ state, reason }) => [{ kind, state, reason }, 1]));
}
