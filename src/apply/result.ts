import type { ObjectRef } from "../api/object.ts";
import { describeRef } from "../api/object.ts";
import type { Reason } from "../api/reasons.ts";
import type { Origin } from "../manifest/manifest.ts";
import { describeOrigin } from "../manifest/manifest.ts";
import type { Deletion } from "./rules/deletion-order.ts";
import type { Health } from "./rules/health-checks.ts";

export type WriteState = "created" | "configured" | "adopted" | "repaired" | "recreated";

/** What became of one declared object. */
export type Verdict =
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
  readonly verdict: Verdict;
  readonly appliedAt?: string;
}

/** An undeclared object that was not deleted. */
export interface KeptObject {
  readonly ref: ObjectRef;
  readonly why: string;
  /** It has left the inventory, so no later sync will report it. */
  readonly isReleased?: boolean;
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
  /** Deleted, but still held by their finalizers. Only owners that share objects wait for that. */
  readonly lingering?: readonly ObjectRef[];
}

export interface SyncResult {
  readonly outcomes: readonly Outcome[];
  /** Absent when pruning was not asked for, or not everything had applied. */
  readonly pruned?: PruneResult;
  /** When to sync again, if something is left to retry. */
  readonly retryAt?: number;
}

export function isFailure(verdict: Verdict): verdict is ApplyFailure {
  return verdict.state === "waiting" || verdict.state === "failed";
}

export function describeOutcome({ origin, ref }: Pick<Outcome, "origin" | "ref">, message: string): string {
  return `${describeOrigin(origin)}: ${describeRef(ref)}: ${message}`;
}

export function failed(reason: Reason, message: string): ApplyFailure {
  return { state: "failed", reason, message };
}

export function waiting(reason: Reason, message: string): ApplyFailure {
  return { state: "waiting", reason, message };
}
