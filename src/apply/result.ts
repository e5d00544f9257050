import type { ObjectRef } from "../api/object.ts";
import { describeRef } from "../api/object.ts";
import type { Reason } from "../api/reasons.ts";
import { firstFew } from "../api/text.ts";
import type { Origin } from "../manifest/manifest.ts";
import { describeOrigin } from "../manifest/manifest.ts";
import type { Deletion } from "./rules/deletion-order.ts";
import type { Health } from "./rules/health-checks.ts";

export type WriteState = "created" | "configured" | "adopted" | "repaired" | "recreated";

/** What became of one declared object. */
export type ObjectVerdict =
  | {
      readonly state: WriteState | "unchanged";
      readonly health: Health;
      readonly message?: string;
      /** Another Subscription declares it alike, and writes it for both. */
      readonly isShared?: boolean;
    }
  /** It differs from its declaration, and was deliberately left so. */
  | { readonly state: "drifted"; readonly health: Health; readonly message: string }
  | ApplyFailure;

/** Not applied. `waiting` is expected to pass by itself. */
export interface ApplyFailure {
  readonly state: "waiting" | "failed";
  readonly reason: Reason;
  readonly message: string;
  /** Objects of the same kind that are in the way. When one goes, the write is tried again at once. */
  readonly blockers?: readonly ObjectRef[];
}

export interface Outcome {
  readonly ref: ObjectRef;
  readonly apiVersion: string;
  readonly origin: Origin;
  readonly verdict: ObjectVerdict;
  readonly appliedAt?: string;
}

/** An undeclared object that was not deleted. */
export interface KeptObject {
  readonly ref: ObjectRef;
  readonly why: string;
  /** It has left the inventory, so no later sync will report it. */
  readonly isReleased?: boolean;
}

/** An object that was deleted, and is still there. */
export interface LingeringObject {
  readonly ref: ObjectRef;
  readonly reason: "Terminating" | "DeletionStuck";
  readonly message: string;
}

export interface PruneResult {
  readonly deleted: readonly ObjectRef[];
  readonly kept: readonly KeptObject[];
  /** With `isWaiting`, nothing is wrong: the object takes time to go, and the rest waits for it. */
  readonly failed: readonly { ref: ObjectRef; message: string; isWaiting?: boolean }[];
  /** A hook that has to succeed before anything is deleted. */
  readonly awaitedHook?: ObjectRef;
  readonly held?: { deletions: readonly Deletion[]; why: string };
  /** Every undeclared object that was still ours, with what would go with it, whether it was deleted or not. */
  readonly candidates?: readonly Deletion[];
  /** Undeclared, and left for lack of permission or of an order. */
  readonly unpermitted?: readonly Deletion[];
  /** The deletions went ahead only because they had been approved. */
  readonly usedApproval?: boolean;
  /** Some objects wait for another owner to take them. */
  readonly handingOver?: boolean;
  /** They hold up no other deletion. Controllers do not follow theirs. */
  readonly lingering?: readonly LingeringObject[];
}

export interface SyncResult {
  readonly outcomes: readonly Outcome[];
  /** Absent when pruning was not asked for, or not everything had applied. */
  readonly pruned?: PruneResult;
  /** When to sync again, if something is left to retry. */
  readonly retryAt?: number;
}

export function isFailure(verdict: ObjectVerdict): verdict is ApplyFailure {
  return verdict.state === "waiting" || verdict.state === "failed";
}

export function isWritten(verdict: ObjectVerdict | undefined): boolean {
  return verdict !== undefined && !isFailure(verdict) && verdict.state !== "unchanged" && verdict.state !== "drifted";
}

export function describeOutcome({ origin, ref }: Pick<Outcome, "origin" | "ref">, message: string): string {
  return `${describeOrigin(origin)}: ${describeRef(ref)}: ${message}`;
}

/** Why a prune is not finished although everything was deleted. The stuck objects come first. */
export function describeLingering(pruned: PruneResult | undefined): Omit<LingeringObject, "ref"> | undefined {
  const all = pruned?.lingering ?? [];
  const stuck = all.filter(({ reason }) => reason === "DeletionStuck");
  const worst = stuck.length > 0 ? stuck : all;
  const message = firstFew(worst.map((each) => `${describeRef(each.ref)}: ${each.message}`));
  return worst[0] && { reason: worst[0].reason, message };
}

export function failed(reason: Reason, message: string): ApplyFailure {
  return { state: "failed", reason, message };
}

export function waiting(reason: Reason, message: string): ApplyFailure {
  return { state: "waiting", reason, message };
}
