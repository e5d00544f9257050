import type { Condition, ConditionUpdate } from "../conditions.ts";
import type { Reason } from "../reasons.ts";
import { truncate } from "../text.ts";

/**
 * A curator's conditions are False while something runs and True once it has ended. The reason tells success from
 * failure.
 */

export const curatorReasons = {
  /** Also while running, as the tools that read these conditions expect. */
  fine: "Job_has_finished",
  failed: "Job_failed",
  waiting: "Job_waiting",
  ansibleUrl: "ansiblejob_url",
} as const;

function newCondition(
  type: string,
  status: ConditionUpdate["status"],
  reason: Reason,
  message: string,
): ConditionUpdate {
  return { type, status, reason, message: truncate(message, 2048) };
}

export function waiting(type: string, message: string): ConditionUpdate {
  return newCondition(type, "False", curatorReasons.waiting, message);
}

export function running(type: string, message: string): ConditionUpdate {
  return newCondition(type, "False", curatorReasons.fine, message);
}

export function succeeded(type: string, message = "Completed executing init container"): ConditionUpdate {
  return newCondition(type, "True", curatorReasons.fine, message);
}

export function failed(type: string, message: string): ConditionUpdate {
  return newCondition(type, "True", curatorReasons.failed, message);
}

export type CurationState = "Waiting" | "Running" | "Succeeded" | "Failed";

export function stateOf({ status, reason }: Pick<Condition, "status" | "reason">): CurationState {
  if (reason === curatorReasons.failed) return "Failed";
  if (status === "True") return "Succeeded";
  return reason === curatorReasons.waiting ? "Waiting" : "Running";
}
