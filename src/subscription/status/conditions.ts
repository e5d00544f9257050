import type { ConditionUpdate } from "../../api/conditions.ts";
import { describeRef, type ObjectRef } from "../../api/object.ts";
import type { Problem } from "../../api/problem.ts";
import { count, firstFew, shortRevision, truncate } from "../../api/text.ts";
import { isFailure, type Outcome, type SyncResult } from "../../apply/result.ts";
import { describeOrigin, type Remark } from "../../manifest/manifest.ts";
import { fleetHealth, fleetSetback, fleetSuccess } from "../fleet/findings.ts";
import type { FleetOutcome, Held } from "../fleet/result.ts";

/** All that one reconcile learned. The status is derived from this and nothing else. */
export interface Summary {
  /** Why the newest revision is not being applied, if it is not. */
  readonly problem?: Problem;
  /** Absent when nothing was synced. */
  readonly result?: SyncResult;
  /** Absent when no managed cluster was looked at. */
  readonly fleet?: FleetOutcome;
  /** Gives a hash of the objects that `result` is about. */
  readonly contentOf?: () => string;
  /** The revision that `result` and `fleet` are about. */
  readonly enforcedRevision?: string;
  /** The last revision whose objects all applied. */
  readonly appliedRevision?: string;
  readonly attemptedRevision?: string;
  readonly remarks?: readonly Remark[];
  /** Present while the time window keeps anything from being written. A window that cannot be read has no message. */
  readonly blocked?: { readonly message?: string; readonly opensAt?: number };
  /** When to reconcile again even if nothing happens. */
  readonly nextRunAt?: number;
}

/** Reasons that are nobody's fault. */
export const expectedToPass = new Set([
  "DependencyNotReady",
  "WaitingForWave",
  "WaitingForCrd",
  "Terminating",
  "RollingOut",
  "PrehookRunning",
  "PosthookRunning",
]);
export const suspensions = new Set(["Paused", "Blocked"]);
const retried = new Set([
  "FetchFailed",
  "SyncFailed",
  "ListFailed",
  "ApplyFailed",
  "PruneFailed",
  "FieldConflict",
  "PropagationFailed",
  "ClustersUnreachable",
]);

const messageLength = 2000;

export function describeOutcome({ origin, ref }: Outcome, message: string): string {
  return `${describeOrigin(origin)}: ${describeRef(ref)}: ${message}`;
}

/** A Subscription's conditions. Reconciling, Stalled and Drifted are present only while true. */
export function findingsOf(summary: Summary, owner: { namespace?: string; name: string }): ConditionUpdate[] {
  const withWindow = (message: string): string => {
    const window = summary.blocked?.message;
    return window ? `${truncate(message, messageLength - window.length - 2)}; ${window}` : message;
  };
  const verdict = readiness(summary, owner);
  const ready = { ...verdict, message: withWindow(verdict.message) };
  const findings = [ready, summary.fleet?.objects ? fleetHealth(summary.fleet) : health(summary.result)];
  if (ready.status === "False" && !suspensions.has(ready.reason)) {
    const type = expectedToPass.has(ready.reason) || retried.has(ready.reason) ? "Reconciling" : "Stalled";
    findings.push({ type, status: "True", reason: ready.reason, message: "see the Ready condition" });
  }
  const drifted = (summary.result?.outcomes ?? []).flatMap((outcome) =>
    outcome.verdict.state === "drifted" ? [describeOutcome(outcome, outcome.verdict.message)] : [],
  );
  if (drifted.length > 0)
    findings.push({ type: "Drifted", status: "True", reason: "NotRepaired", message: withWindow(firstFew(drifted)) });
  return findings.map((finding) => ({ ...finding, message: truncate(finding.message, messageLength) }));
}

/** What waits for approval, here and on managed clusters. */
export function heldIn({ result, fleet }: Summary): Held | undefined {
  const here = result?.pruned?.held;
  if (!here) return fleet?.held;
  const objects = [...here.refs.map(describeRef), ...(fleet?.held?.objects ?? [])];
  return { why: here.why, count: here.refs.length + (fleet?.held?.count ?? 0), objects };
}

function readiness(summary: Summary, owner: { namespace?: string; name: string }): ConditionUpdate {
  const { problem, result, enforcedRevision = "" } = summary;
  const fleet = summary.fleet?.objects && summary.fleet;
  const notReady = (reason: string, message: string): ConditionUpdate => ({
    type: "Ready",
    status: "False",
    reason,
    message,
  });
  const held = heldIn(summary);
  const approval =
    held &&
    `${count(held.count, "deletion")} held (${held.why}); to review and release: fleetsync approve -n ${owner.namespace} ${owner.name}`;
  const cause = problem ?? (fleet && fleetSetback(fleet, enforcedRevision));
  const isOnlyHeld = approval && cause?.reason === "NoClusters";
  if (cause && !isOnlyHeld) return notReady(cause.reason, approval ? `${cause.message}. ${approval}` : cause.message);

  const outcomes = result?.outcomes ?? [];
  for (const state of ["failed", "waiting"]) {
    const setbacks = outcomes.flatMap((outcome) => {
      const { verdict } = outcome;
      return isFailure(verdict) && verdict.state === state
        ? [{ ...verdict, text: describeOutcome(outcome, verdict.message) }]
        : [];
    });
    if (setbacks[0]) return notReady(setbacks[0].reason, firstFew(setbacks.map(({ text }) => text)));
  }
  const undeleted = (result?.pruned?.failed ?? []).map(
    ({ ref, message }) => `cannot delete ${describeRef(ref)}: ${message}`,
  );
  if (undeleted.length > 0) return notReady("PruneFailed", firstFew(undeleted));
  if (approval) return notReady("DeletionsHeld", approval);
  if (fleet?.posthook) return notReady(fleet.posthook.reason, fleet.posthook.message);
  const message = fleet
    ? fleetSuccess(fleet, enforcedRevision)
    : `${count(outcomes.length, "object")} applied from ${shortRevision(enforcedRevision)}`;
  return { type: "Ready", status: "True", reason: "Applied", message };
}

function health(result: SyncResult | undefined): ConditionUpdate {
  if (!result) return { type: "Healthy", status: "Unknown", reason: "NotAssessed", message: "nothing is being synced" };
  const inState = (state: string): string[] =>
    result.outcomes.flatMap(({ ref, verdict }) =>
      !isFailure(verdict) && verdict.health.state === state ? [describe(ref, verdict.health.message)] : [],
    );
  const unapplied = result.outcomes
    .filter(({ verdict }) => isFailure(verdict))
    .map(({ ref }) => describe(ref, "it is not applied"));
  const grades: [ConditionUpdate["status"], string, string[]][] = [
    ["False", "Failed", inState("Failed")],
    ["False", "Progressing", inState("Progressing")],
    ["Unknown", "NotApplied", unapplied],
    ["Unknown", "NoStatus", inState("Unknown")],
  ];
  const [status, reason, messages] = grades.find(([, , found]) => found.length > 0) ?? [
    "True",
    "Healthy",
    ["every object is healthy"],
  ];
  return { type: "Healthy", status, reason, message: firstFew(messages) };
}

function describe(ref: ObjectRef, message: string): string {
  return `${describeRef(ref)}: ${message}`;
}

/** Whether another Subscription's next step could change the result. */
export function dependsOnOthers({ problem, result, fleet }: Summary): boolean {
  if (fleet?.waitsOnOthers) return true;
  const hasConflict = result?.outcomes.some(
    ({ verdict }) => verdict.state === "failed" && verdict.reason === "Conflict",
  );
  return Boolean(
    hasConflict || result?.pruned?.handingOver || result?.pruned?.held || problem?.reason.startsWith("Dependency"),
  );
}
