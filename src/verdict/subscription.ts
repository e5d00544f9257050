import { type Condition, findCondition } from "../api/conditions.ts";
import { isPaused } from "../api/keys.ts";
import type { Subscription, SubscriptionState } from "../api/subscription.ts";
import type { ClusterSummary } from "../api/subscription-report.ts";
import { count } from "../api/text.ts";
import { stateOfReason } from "./readiness.ts";
import { judgeDeletion, notObserved, type Verdict, verdictFrom, worstOf } from "./verdict.ts";

/** Present while the verdict is `failed`. It outlasts a pause, which replaces the other conditions. */
export const failingCondition = "Failing";

const paused: Verdict = { state: "suspended", reason: "Paused", message: "nothing is written until it is resumed" };

/** On OCM's own CRD, pass the Subscription with its status copy restored. */
export function judgeSubscription(subscription: Pick<Subscription, "metadata" | "status">, now: number): Verdict {
  const { metadata, status = {} } = subscription;
  const ready = findCondition(status.conditions, "Ready");
  const reported = judgeStatus(status);
  if (metadata.deletionTimestamp) {
    const message = ready?.status === "False" ? ready.message : "its objects are being deleted";
    const deletion = judgeDeletion(metadata.deletionTimestamp, message, now);
    return reported.state === "failed" ? reported : deletion;
  }
  // A pause stops the writes, and repairs nothing.
  if (isPaused(subscription))
    return reported.state === "failed" ? { ...reported, message: `paused while failing: ${reported.message}` } : paused;
  const isStale = ready && (ready.observedGeneration !== metadata.generation || ready.reason === "Paused");
  // A failure stands until the controller says otherwise. Good news about an earlier spec does not.
  return isStale && reported.state !== "failed" ? notObserved : reported;
}

/** What the status says, whatever has happened to the Subscription since it was written. */
export function judgeStatus(status: SubscriptionState): Verdict {
  const { conditions, heldDeletions, promotion } = status;
  const [ready, healthy, drifted, failing] = ["Ready", "Healthy", "Drifted", failingCondition].map((type) =>
    findCondition(conditions, type),
  );
  if (!ready) return judgePhase(status);
  if (ready.reason === "Paused") return failing ? verdictFrom("failed", failing) : paused;
  const isReady = ready.status === "True";
  return worstOf(
    verdictFrom(isReady ? "healthy" : stateOfReason(ready.reason), ready),
    judgeHealth(healthy, isReady),
    heldDeletions && {
      state: "waiting",
      reason: "DeletionsHeld",
      message: `${count(heldDeletions.count, "deletion")} held; to review and release: fleetsync approve`,
    },
    promotion?.phase === "AwaitingApproval"
      ? { state: "waiting", reason: "AwaitingApproval", message: promotion.message }
      : undefined,
    drifted && { ...verdictFrom("waiting", drifted), reason: "Drifted" },
  );
}

function judgeHealth(healthy: Condition | undefined, isReady: boolean): Verdict | undefined {
  if (healthy?.status === "True") return undefined;
  if (healthy?.reason === "Failed") return { ...verdictFrom("failed", healthy), reason: "Unhealthy" };
  if (healthy?.reason === "ClustersUnreachable") return verdictFrom("unknown", healthy);
  // Until the revision is applied, the Ready condition says why health is not known.
  if (!isReady) return undefined;
  if (!healthy) return { state: "unknown", reason: "NotAssessed", message: "its health has not been assessed" };
  return verdictFrom(healthy.status === "False" ? "progressing" : "unknown", healthy);
}

/** Where OCM's controller wrote the status there are no conditions, and the phase says nothing of health. */
function judgePhase({ phase, reason }: SubscriptionState): Verdict {
  if (!phase) return notObserved;
  return phase.endsWith("Failed")
    ? { state: "failed", reason: "SyncFailed", message: reason ?? phase }
    : { state: "unknown", reason: "NotAssessed", message: reason ?? `${phase}; its health is not reported` };
}

/** Whether the objects are healthy wherever they can be seen. A cluster that is away holds up no dependant. */
export function isHealthyWhereReachable(
  conditions: readonly Omit<Condition, "lastTransitionTime">[] | undefined,
): boolean {
  const healthy = findCondition(conditions, "Healthy");
  return healthy?.status === "True" || healthy?.reason === "ClustersUnreachable";
}

/** One Subscription on one managed cluster, as its SubscriptionReport has it. */
export function judgeTarget({ sync, health, isDrifted, message }: ClusterSummary): Verdict {
  const verdict = (state: Verdict["state"], reason: Verdict["reason"], otherwise: string): Verdict => ({
    state,
    reason,
    message: message ?? otherwise,
  });
  if (sync === "Failed") return verdict("failed", "SyncFailed", "the revision could not be applied");
  if (sync === "Unreachable") return verdict("unknown", "Unreachable", "its agent does not report");
  if (health === "Failed") return verdict("failed", "Unhealthy", "an object has failed");
  if (isDrifted) return verdict("waiting", "Drifted", "an object differs from its declaration");
  if (sync === "Leaving") return verdict("progressing", "Leaving", "it is no longer chosen");
  if (sync === "Waiting") return verdict("progressing", "Waiting", "its turn has not come");
  if (sync === "Updating") return verdict("progressing", "Updating", "it is being updated");
  if (health === "Progressing") return verdict("progressing", "Progressing", "an object is not healthy yet");
  if (health === "Unknown") return verdict("unknown", "NoStatus", "an object does not report its health");
  return verdict("healthy", "Healthy", "");
}
