import { type Condition, findCondition } from "../../api/conditions.ts";
import { describeRef, fullName } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import { firstFew, shortRevision, truncate } from "../../api/text.ts";
import type { SyncResult, WriteState } from "../../apply/result.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { eventFor, type VerdictEvent } from "../../verdict/event.ts";
import { isExpected } from "../../verdict/readiness.ts";
import { judgeStatus } from "../../verdict/subscription.ts";
import type { HeldDeletions } from "../held.ts";
import { logWrites } from "./log-writes.ts";

type Recorders = Pick<Cluster, "events" | "log">;

/** Records the Events and log lines for what a sync did beside applying its revision. */
export function recordWrites({ events, log }: Recorders, subscription: Subscription, synced: SyncResult): void {
  const { outcomes, pruned } = synced;
  logWrites(log, fullName(subscription.metadata), synced);
  for (const { ref, why, isReleased } of pruned?.kept ?? [])
    if (isReleased) events.record(subscription, "Normal", "LeftInPlace", `${describeRef(ref)}: ${why}`);
  const written = (state: WriteState): string[] =>
    outcomes.filter(({ verdict }) => verdict.state === state).map(({ ref }) => describeRef(ref));
  const record = (reason: Reason, objects: string[]): void => {
    if (objects.length > 0) events.record(subscription, "Normal", reason, firstFew(objects, 10, ", "));
  };
  record("DriftRepaired", written("repaired"));
  record("Recreated", written("recreated"));
  record("Pruned", (pruned?.deleted ?? []).map(describeRef));
}

export interface StatusChange {
  readonly before: SubscriptionState;
  readonly after: SubscriptionState;
  readonly held?: HeldDeletions;
}

/** Records the Events and log lines for a new status. */
export function recordStatusChange({ events, log }: Recorders, subscription: Subscription, change: StatusChange): void {
  const [readiness, verdict] = [readinessEvent(change), verdictEvent(change)];
  for (const event of [isOnlyNewRevision(change) ? undefined : readiness, verdict, heldEvent(change)])
    if (event) events.record(subscription, event.type, event.reason, event.message);
  for (const { type, reason, message } of [readiness, verdict].filter((event) => event !== undefined)) {
    const fields = { subscription: fullName(subscription.metadata), reason };
    log[type === "Warning" ? "warn" : "info"](fields, truncate(message, 1000));
  }
}

const readyIn = ({ conditions }: SubscriptionState): Condition | undefined => findCondition(conditions, "Ready");

function readinessEvent({ before, after }: StatusChange): VerdictEvent | undefined {
  const [was, ready] = [readyIn(before), readyIn(after)];
  if (!ready || (was?.reason === ready.reason && was.message === ready.message)) return undefined;
  const reason = ready.reason as Reason;
  const isWarning = ready.status !== "True" && !isExpected(reason);
  return { type: isWarning ? "Warning" : "Normal", reason, message: ready.message };
}

/** It was Ready and still is, at a commit that changed none of its objects. Most commits of a shared repository are such. */
function isOnlyNewRevision({ before, after }: StatusChange): boolean {
  const [was, ready] = [readyIn(before), readyIn(after)];
  if (was?.status !== "True" || ready?.status !== "True" || !before.revision || !after.revision) return false;
  const hasNoChange = after.lastChange !== undefined && after.lastChange.revision === before.lastChange?.revision;
  const [from, to] = [shortRevision(before.revision), shortRevision(after.revision)];
  return hasNoChange && was.message.replace(from, () => to) === ready.message;
}

/** Trouble that begins or ends with no Event of its own, such as a workload's failure. A pause begins and ends none. */
function verdictEvent({ before, after }: StatusChange): VerdictEvent | undefined {
  if ([before, after].some((status) => readyIn(status)?.reason === "Paused")) return undefined;
  const event = eventFor(judgeStatus(before), judgeStatus(after));
  if (!event) return undefined;
  const troubled = event.type === "Warning" ? after : before;
  const { reason } = judgeStatus(troubled);
  const hasOwnEvent = reason === readyIn(troubled)?.reason || reason === "DeletionsHeld";
  return hasOwnEvent ? undefined : event;
}

/** A rollout or a failure may take the Ready condition's place, and must not hide that someone has to decide. */
function heldEvent({ before, after, held }: StatusChange): VerdictEvent | undefined {
  if (!held || before.heldDeletions || readyIn(after)?.reason === "DeletionsHeld") return undefined;
  return { type: "Warning", reason: "DeletionsHeld", message: held.why };
}
