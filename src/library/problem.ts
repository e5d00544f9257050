import { Problem as InternalProblem } from "../api/problem.ts";

/** An expected failure: something a user can read and fix. */
declare class PublicProblem extends Error {
  readonly reason: string;
  constructor(reason: string, message: string, options?: ErrorOptions);
}

/**
 * The class that fleetsync throws, so that `instanceof` works. Its type takes any reason: callers make Problems of
 * their own, and a later release adds reasons.
 */
export const Problem = InternalProblem as typeof PublicProblem;
export type Problem = PublicProblem;
