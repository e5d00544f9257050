import type { Reason } from "../api/reasons.ts";
import type { VerdictState } from "./verdict.ts";

type Severity = "suspended" | "waiting" | "retrying" | "stalled";

/** What the controller does next when Ready is False for this reason. For any other, it needs a person. */
const severities: Partial<Record<Reason, Severity>> = {
  Paused: "suspended",
  Blocked: "suspended",
  AwaitingApproval: "waiting",
  AwaitingPromotion: "waiting",
  DependencyNotReady: "waiting",
  WaitingForWave: "waiting",
  WaitingForCrd: "waiting",
  Terminating: "waiting",
  RollingOut: "waiting",
  PrehookRunning: "waiting",
  PosthookRunning: "waiting",
  FetchFailed: "retrying",
  DiscoveryIncomplete: "retrying",
  SyncFailed: "retrying",
  ListFailed: "retrying",
  ApplyFailed: "retrying",
  PruneFailed: "retrying",
  FieldConflict: "retrying",
  PropagationFailed: "retrying",
  ClustersUnreachable: "retrying",
};

/** Reasons for which nothing has failed, although the controller cannot go on. */
const notFailures: Partial<Record<Reason, VerdictState>> = {
  AwaitingApproval: "waiting",
  DeletionsHeld: "waiting",
  NoClusters: "waiting",
  ClusterDenied: "waiting",
  ClustersUnreachable: "unknown",
};

/** It takes any text, as the reason may come from a status that another controller wrote. */
export function severityOf(reason: string): Severity {
  return (Object.hasOwn(severities, reason) && severities[reason as Reason]) || "stalled";
}

/** Whether a Subscription that is not Ready for this reason has nothing wrong with it. */
export function isExpected(reason: string): boolean {
  return severityOf(reason) === "suspended" || severityOf(reason) === "waiting";
}

/** The state of a Subscription that is not Ready for this reason. A reason that is not known is a failure. */
export function stateOfReason(reason: string): VerdictState {
  const listed = Object.hasOwn(notFailures, reason) && notFailures[reason as Reason];
  if (listed || !isExpected(reason)) return listed || "failed";
  return severityOf(reason) === "suspended" ? "suspended" : "progressing";
}
