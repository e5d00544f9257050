import { type ConditionUpdate, findCondition } from "../../api/conditions.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { StatusUpdate } from "../../kube/status.ts";

/** A set's status is its parent's. `failure` says why the parent itself could not be written. */
export function statusOfSet(parent: Subscription | undefined, failure: string | undefined): StatusUpdate {
  const unknown = (type: string): ConditionUpdate => ({
    type,
    status: "Unknown",
    reason: "Progressing",
    message: "the set's own Subscription has not reported yet",
  });
  if (failure)
    return {
      conditions: [{ type: "Ready", status: "False", reason: "ApplyFailed", message: failure }, unknown("Healthy")],
    };
  const { metadata, status = {} } = parent ?? {};
  const conditions = ["Ready", "Healthy"].map((type) => {
    const found = findCondition(status.conditions, type);
    if (!found || found.observedGeneration !== metadata?.generation) return unknown(type);
    return { type, status: found.status, reason: found.reason, message: found.message } as ConditionUpdate;
  });
  return { fields: { revision: status.revision, subscriptions: status.objects }, conditions };
}
