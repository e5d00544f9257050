import type { ConditionUpdate } from "../../api/conditions.ts";
import { placementConditions } from "../../api/placement/placement.ts";
import { Problem } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";

/** What the controllers of this folder have in common. */

/** Returns a configuration error, for the status. Any other failure is thrown, and retried. */
export function orProblem<T>(compile: () => T): T | Problem {
  try {
    return compile();
  } catch (error) {
    if (error instanceof Problem) return error;
    throw error;
  }
}

export function misconfiguredCondition(problem: Problem | undefined, ignored: readonly string[] = []): ConditionUpdate {
  const type = placementConditions.misconfigured;
  const notes = ignored.map((field) => `; ${field} has no effect`).join("");
  if (!problem)
    return {
      type,
      status: "False",
      reason: "Succeedconfigured",
      message: `Placement configurations check pass${notes}`,
    };
  const message = `${truncate(problem.message, 1000)}. The last decisions are kept.`;
  return { type, status: "True", reason: "Misconfigured", message };
}

/**
 * The least milliseconds between two schedules of one object, so that a burst of changes in a large fleet causes few
 * rewrites.
 */
export function scheduleInterval(fleetSize: number): number {
  return Math.floor(fleetSize / 3);
}

/** How long to wait for a watch that the server has shown to be behind. */
export const staleCacheRetry = 1000;
