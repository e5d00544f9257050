import { findCondition } from "../api/conditions.ts";
import type { Notifier } from "../api/notifier.ts";
import { type Verdict, verdictFrom } from "./verdict.ts";

/** A Notifier that cannot reach its receiver has no way to say so there. */
export function judgeNotifier({ metadata, spec, status }: Notifier): Verdict {
  const ready = findCondition(status?.conditions, "Ready");
  if (ready?.status === "False") return verdictFrom("failed", ready);
  if (spec.suspend)
    return { state: "suspended", reason: "Paused", message: "it sends nothing while spec.suspend is true" };
  if (ready && ready.observedGeneration === metadata.generation) return verdictFrom("healthy", ready);
  const message = "not seen yet; if this lasts, check that the notifier controller is running";
  return { state: "unknown", reason: "NotObserved", message };
}
