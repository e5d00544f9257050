import type { Reason } from "./reasons.ts";

/** An expected failure: something a user can read and fix. `reason` becomes a condition's reason. */
export class Problem extends Error {
  readonly reason: Reason;

  constructor(reason: Reason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "Problem";
    this.reason = reason;
  }
}

export function messageOf(error: unknown): string {
  // Node reports a refused dual-stack connection as an AggregateError with no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

export function asProblem(error: unknown, reason: Reason): Problem {
  return error instanceof Problem ? error : new Problem(reason, messageOf(error), { cause: error });
}

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
