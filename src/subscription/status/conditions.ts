import type { ConditionUpdate } from "../../api/conditions.ts";
import type { Named } from "../../api/object.ts";
import type { Problem } from "../../api/problem.ts";
import type { PromotionStatus } from "../../api/promotion.ts";
import type { Commit } from "../../api/subscription.ts";
import { count, firstFew, truncate } from "../../api/text.ts";
import { severityOf } from "../../verdict/readiness.ts";
import type { Cause, DeliveryResult } from "../destination.ts";

/** All that one reconcile learned. The status is derived from this and nothing else. */
export interface Summary {
  /** Why the newest revision is not being applied, if it is not. */
  readonly problem?: Problem;
  /** Absent when no destination was looked at. */
  readonly result?: DeliveryResult;
  /** The revision that an approval of the held deletions must name. */
  readonly enforcedRevision?: string;
  /** The last revision whose objects all applied. */
  readonly appliedRevision?: string;
  readonly sameObjectsAs?: string;
  readonly attemptedRevision?: string;
  readonly lastChange?: Commit;
  /** Present while the time window keeps anything from being written. A window that cannot be read has no message. */
  readonly blocked?: { readonly message?: string; readonly opensAt?: number };
  /** When the time window next opens or closes. */
  readonly nextRunAt?: number;
  /** Where a pause does not stop every write. */
  readonly gateNotices?: readonly string[];
  readonly promotion?: PromotionStatus;
  /** Those of the Subscriptions that are promoted from this one. */
  readonly soaks?: readonly number[];
}

const messageLength = 2000;

/** A Subscription's conditions: Ready, then Healthy. Reconciling, Stalled and Drifted are present only while true. */
export function conditionsOf(summary: Summary, owner: Named): ConditionUpdate[] {
  const withWindow = (message: string): string => {
    const window = summary.blocked?.message;
    return window ? `${truncate(message, messageLength - window.length - 2)}; ${window}` : message;
  };
  const ready = readiness(summary, owner);
  const conditions = [{ ...ready, message: withWindow(ready.message) }, health(summary.result)];
  const severity = severityOf(ready.reason);
  if (ready.status === "False" && severity !== "suspended") {
    const type = severity === "stalled" ? "Stalled" : "Reconciling";
    conditions.push({ type, status: "True", reason: ready.reason, message: "see the Ready condition" });
  }
  const drifted = summary.result?.drifted ?? [];
  if (drifted.length > 0)
    conditions.push({ type: "Drifted", status: "True", reason: "NotRepaired", message: withWindow(firstFew(drifted)) });
  return conditions.map((condition) => ({ ...condition, message: truncate(condition.message, messageLength) }));
}

function readiness({ problem, result }: Summary, { namespace, name }: Named): ConditionUpdate {
  const notReady = ({ reason, message }: Cause): ConditionUpdate => ({
    type: "Ready",
    status: "False",
    reason,
    message,
  });
  const { failure, held, pending, success = "" } = result ?? {};
  const approval =
    held &&
    `${count(held.count, "deletion")} held (${held.why}); to review and release: fleetsync approve -n ${namespace} ${name}`;
  const cause = problem ?? failure;
  // When every cluster has left, what matters is that their objects wait for approval.
  if (approval && (!cause || cause.reason === "NoClusters"))
    return notReady({ reason: "DeletionsHeld", message: approval });
  if (cause) return notReady(approval ? { reason: cause.reason, message: `${cause.message}. ${approval}` } : cause);
  return pending ? notReady(pending) : { type: "Ready", status: "True", reason: "Applied", message: success };
}

function health(result: DeliveryResult | undefined): ConditionUpdate {
  const { reason, message } = result?.health ?? { reason: "NotAssessed", message: "nothing is being synced" };
  const status = reason === "Healthy" ? "True" : reason === "Failed" || reason === "Progressing" ? "False" : "Unknown";
  return { type: "Healthy", status, reason, message };
}

/** Whether another Subscription's next step could change the result. */
export function dependsOnOthers({ problem, result }: Summary): boolean {
  return result?.waitsOnOthers || problem?.reason === "DependencyNotReady" || problem?.reason === "DependencyCycle";
}
