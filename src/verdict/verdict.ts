import type { Condition } from "../api/conditions.ts";
import { type ForeignReason, foreignReason, type Reason } from "../api/reasons.ts";

/** The worst first. `waiting` is for a person; what waits for a program or the clock is `progressing` or `suspended`. */
export const verdictStates = ["failed", "waiting", "unknown", "progressing", "suspended", "healthy"] as const;

export type VerdictState = (typeof verdictStates)[number];

/** How something stands. Conditions, commands, Events, metrics, the dashboard and notifications all show this. */
export interface Verdict {
  readonly state: VerdictState;
  readonly reason: Reason | ForeignReason;
  readonly message: string;
  /** When it began, if the object says. */
  readonly since?: string;
  /** When to judge again even if nothing changes, in milliseconds on the clock that was passed in. */
  readonly changesAt?: number;
}

export function verdictFrom(state: VerdictState, { reason, message, lastTransitionTime }: Condition): Verdict {
  return { state, reason: foreignReason(reason), message, since: lastTransitionTime };
}

/** Whether someone should look. */
export function needsAttention({ state }: Pick<Verdict, "state">): boolean {
  return state === "failed" || state === "waiting" || state === "unknown";
}

/** A comparator. */
export function worstFirst(a: Pick<Verdict, "state">, b: Pick<Verdict, "state">): number {
  return verdictStates.indexOf(a.state) - verdictStates.indexOf(b.state);
}

/** The first of the worst. */
export function worstOf(first: Verdict, ...others: readonly (Verdict | false | undefined)[]): Verdict {
  return others.reduce<Verdict>((worst, each) => (each && worstFirst(each, worst) < 0 ? each : worst), first);
}

/** How long a deletion may take before it counts as stuck. */
export const deletionTimeout = 5 * 60_000;

/** A deletion that began at `since`. */
export function judgeDeletion(since: string, message: string, now: number, timeout = deletionTimeout): Verdict {
  const changesAt = Date.parse(since) + timeout;
  return now < changesAt
    ? { state: "progressing", reason: "Deleting", message, since, changesAt }
    : {
        state: "failed",
        reason: "DeletionStuck",
        message: `it was deleted at ${since}, and is still there: ${message}`,
        since,
      };
}

export const notObserved: Verdict = {
  state: "unknown",
  reason: "NotObserved",
  message: "not synced yet; if this lasts, check that fleetsync is running",
};
