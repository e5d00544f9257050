import { isDeepStrictEqual } from "node:util";
import type { Delivery, DeliveryStatus } from "../../../api/delivery.ts";
import { bundleNamesIn, currentStatus, isStale } from "../../../api/delivery.ts";
import { refKey } from "../../../api/object.ts";
import type { Reason } from "../../../api/reasons.ts";
import { covers } from "../../../apply/rules/deletion-order.ts";
import type { GuardLimit } from "../../../apply/rules/prune-guard.ts";
import type { PrunePlan } from "../../../apply/rules/removal.ts";
import { planPrune } from "../../../apply/rules/removal.ts";
import type { Cause } from "../../destination.ts";
import type { ObjectListEntry } from "../bundle/object-list.ts";
import { packObjects, unpackDeletions, unpackObjects } from "../bundle/object-list.ts";
import type { ClusterDiff, ClusterUpdate, Comparison, OtherClaims, Sent, SentObject } from "../cluster-state.ts";
import { healthOfSent } from "../cluster-state.ts";
import { awaitsAgent } from "../cluster-status.ts";
import type { DesiredDelivery } from "./builder.ts";

/** What the hub is to tell an agent, beside the desired content. */
export interface DeliveryPlan {
  readonly desired: DesiredDelivery;
  /** The spec already says what is desired. */
  readonly isSent: boolean;
  /** The deletions that the agent was allowed and has yet to finish. */
  readonly deleting: readonly SentObject[];
  /** The objects that it may take, each with its owner as the note. */
  readonly takeOver: readonly ObjectListEntry[];
}

/** A report in a form that the hub can rely on, whatever the agent wrote. */
interface Report {
  readonly status: DeliveryStatus;
  readonly undeclared: readonly SentObject[];
  readonly conflicts: readonly ObjectListEntry[];
}

/** What an agent's failure means for a rollout. Any other reason is shown as ApplyFailed. */
const failureKinds: Partial<Record<Reason, "waiting" | "retried" | "refused">> = {
  WaitingForWave: "waiting",
  WaitingForCrd: "waiting",
  Terminating: "waiting",
  ApplyFailed: "retried",
  BundleUnreadable: "retried",
  DeletionStuck: "retried",
  FieldConflict: "retried",
  Forbidden: "retried",
  ImmutableField: "retried",
  KindNotServed: "retried",
  ListFailed: "retried",
  PruneFailed: "retried",
  SyncFailed: "retried",
  Conflict: "refused",
  DuplicateObject: "refused",
  GeneratedValueLost: "refused",
  InvalidManifest: "refused",
  Refused: "refused",
};

/** Whether a Delivery's spec says what is desired, in a form that its agent can read. */
export function saysDesired(
  delivery: Delivery,
  desired: DesiredDelivery,
  recipients: readonly string[],
  hasChunk: (name: string) => boolean,
): boolean {
  const { spec } = delivery;
  const { chunks, digest, settings, values, generated } = desired;
  return (
    spec.digest === digest &&
    recipients.includes(spec.recipient) &&
    !isStale(delivery) &&
    // The digest alone would hide an edit by hand.
    spec.objects.bundles.join() === chunks.map(({ name }) => name).join() &&
    spec.generated?.digest === generated?.digest &&
    isDeepStrictEqual([spec.settings, spec.values], [settings, values]) &&
    bundleNamesIn(spec).every(hasChunk)
  );
}

/** The agent's report on the Delivery's present content. Lists that cannot be read make it a failure. */
export function readReport(delivery: Delivery): Report | undefined {
  const status = currentStatus(delivery);
  if (!status) return undefined;
  try {
    const undeclared = unpackDeletions(status.undeclared).map((each) => ({
      ...each,
      key: refKey(each.ref),
      isOrphaned: false,
    }));
    return { status, undeclared, conflicts: unpackObjects(status.conflicts) };
  } catch {
    const failure = { reason: "SyncFailed", message: "the agent's report cannot be read" };
    return { status: { ...status, failure }, undeclared: [], conflicts: [] };
  }
}

export interface DeliveryInput {
  readonly sent: Sent;
  readonly desired: DesiredDelivery;
  readonly isSent: boolean;
  /** Absent unless the spec says what is desired, and the agent has reported on it. */
  readonly report: Report | undefined;
}

/**
 * Compares a cluster's Delivery with what it should say. The agent finds the undeclared objects and the conflicts,
 * since it sees the cluster. The hub answers, since it knows the guard's approvals and the other Subscriptions.
 */
export function compareDelivery(
  { sent, desired, isSent, report }: DeliveryInput,
  write: (plan: DeliveryPlan, update: ClusterUpdate, signal: AbortSignal) => Promise<void>,
): Comparison {
  const spec = sent.delivery?.spec;
  const { status, undeclared = [], conflicts = [] } = report ?? {};
  const permitted = new Set(undeclared.length > 0 ? unpackObjects(spec?.prune).map(refKey) : []);
  // One that has been guarded since, or that would now take more with it, is decided on again.
  const isAllowed = (object: SentObject): boolean => permitted.has(object.key) && covers(spec?.order, object);
  const removed = undeclared.filter((object) => !isAllowed(object));
  const deleting = undeclared.filter(isAllowed);

  const finish = (others: OtherClaims, limit: GuardLimit | undefined): ClusterDiff => {
    const takeOver = conflicts.filter((conflict) => !others.keeps(conflict.note, conflict));
    const guard = { sizeBefore: status?.undeclared?.sizeBefore ?? 0, declared: status?.objects ?? 0, limit };
    const { kind, cause } = classify(status?.failure);
    // A conflict with a Subscription that no longer wants the object is about to end.
    const isWaiting = kind === "waiting" || (cause?.reason === "Conflict" && takeOver.length > 0);
    const isActive = isSent && spec?.state === "Active" && sent.works.length === 0;
    const mayTakeMore = takeOver.length > 0 && packObjects(takeOver) !== spec?.takeOver;
    const health = report ? healthOfSent(sent) : "Progressing";
    const unhealthy = health === "Healthy" ? undefined : status?.health?.message;
    return {
      digest: desired.digest,
      hasChanges: !isActive || mayTakeMore,
      prune: planDeliveryPrune(removed, others, guard),
      knowsRemovals: report !== undefined && !cause,
      refusal: kind === "refused" && !isWaiting ? cause : undefined,
      failure: kind === "retried" ? cause : undefined,
      hasConflicts: conflicts.length > 0,
      isApplied: report !== undefined && !cause && deleting.length === 0,
      health,
      message: report ? (health === "Failed" ? unhealthy : (cause?.message ?? unhealthy)) : awaitsAgent,
      drift: status?.drift,
      notices: status?.notices ?? [],
      write: (update, signal) => write({ desired, isSent, deleting, takeOver }, update, signal),
      describeWrites: () => [],
    };
  };
  return { added: [], removed, owners: conflicts.map(({ note }) => note), finish };
}

/**
 * Through a Delivery an object has one owner, and the agent reads who that is from the object. So another's report on
 * it, which may be as old as a pause, must not let it pass the guard as shared.
 */
export function planDeliveryPrune(
  removed: readonly SentObject[],
  others: Pick<OtherClaims, "removalFacts">,
  guard: Parameters<typeof planPrune>[2],
): PrunePlan<SentObject> {
  return planPrune(removed, (object) => ({ ...others.removalFacts(object), hasOtherOwner: false }), guard);
}

function classify(failure: DeliveryStatus["failure"]): { kind?: "waiting" | "retried" | "refused"; cause?: Cause } {
  if (!failure) return {};
  const reason = Object.hasOwn(failureKinds, failure.reason) ? (failure.reason as Reason) : "ApplyFailed";
  return { kind: failureKinds[reason], cause: { reason, message: failure.message } };
}
