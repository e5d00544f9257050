import { backoffDelay } from "../../kube/clock.ts";
import type { ApplyFailure } from "../result.ts";

const failureBackoff = { first: 1000, longest: 300_000 };
const conflictBackoff = { first: 5000, longest: 300_000 };
/** More repairs than this, each soon after the last, mean that another writer is undoing them. */
const freeRepairs = 5;
const repairsForgottenAfter = 30_000;

/** Per-object backoff, for writes that fail and for repairs that someone keeps undoing. */
export class Retries {
  readonly #failures = new Map<string, { attempt: string; count: number; retryAt: number; failure: ApplyFailure }>();
  readonly #repairs = new Map<string, { count: number; allowedAt: number }>();
  #nextAt: number | undefined;

  /** The last failure, while it is too soon to try the same attempt again. */
  recentFailure(key: string, attempt: string, now: number): ApplyFailure | undefined {
    const failure = this.#failures.get(key);
    if (failure?.attempt !== attempt || failure.retryAt <= now) return undefined;
    this.wakeAt(failure.retryAt);
    return failure.failure;
  }

  fail(key: string, attempt: string, failure: ApplyFailure, now: number): void {
    const before = this.#failures.get(key);
    const count = before?.attempt === attempt ? before.count + 1 : 1;
    const retryAt = now + backoffDelay(failureBackoff, count);
    this.#failures.set(key, { attempt, count, retryAt, failure });
    this.wakeAt(retryAt);
  }

  succeed(key: string): void {
    this.#failures.delete(key);
  }

  mayRepair(key: string, now: number): boolean {
    const allowedAt = this.#repairs.get(key)?.allowedAt ?? now;
    if (allowedAt > now) this.wakeAt(allowedAt);
    return allowedAt <= now;
  }

  repaired(key: string, now: number): void {
    const before = this.#repairs.get(key);
    const count = before && now < before.allowedAt + repairsForgottenAfter ? before.count + 1 : 1;
    const pause = count < freeRepairs ? 0 : backoffDelay(conflictBackoff, count - freeRepairs + 1);
    this.#repairs.set(key, { count, allowedAt: now + pause });
  }

  wakeAt(time: number): void {
    this.#nextAt = Math.min(this.#nextAt ?? time, time);
  }

  /** The earliest time asked for since the last call. Also drops what is too old to matter. */
  takeNextRetry(now: number): number | undefined {
    for (const [key, { retryAt }] of this.#failures)
      if (retryAt + failureBackoff.longest < now) this.#failures.delete(key);
    for (const [key, { allowedAt }] of this.#repairs)
      if (allowedAt + repairsForgottenAfter < now) this.#repairs.delete(key);
    const next = this.#nextAt;
    this.#nextAt = undefined;
    return next;
  }

  /** Lets failed objects be tried at once, as after a new revision, which may have supplied what they lacked. */
  forgetFailures(): void {
    this.#failures.clear();
  }

  forgetRepairs(): void {
    this.#repairs.clear();
  }
}
