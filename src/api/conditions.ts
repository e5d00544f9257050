import type { ForeignReason, Reason } from "./reasons.ts";

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  observedGeneration?: number;
  lastTransitionTime: string;
}

/** A condition to set. One that is read may be anyone's, so only here is the reason a closed union. */
export interface ConditionUpdate extends Pick<Condition, "type" | "status" | "message"> {
  reason: Reason | ForeignReason;
}

/** Kubernetes timestamps have whole seconds. */
export function timestamp(milliseconds: number): string {
  return `${new Date(milliseconds).toISOString().slice(0, 19)}Z`;
}

export function findCondition<T extends { type: string }>(
  conditions: readonly T[] | undefined,
  type: string,
): T | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** The JSONPath of one field of a condition. */
export function conditionPath(type: string, field: string): string {
  return `.status.conditions[?(@.type=="${type}")].${field}`;
}

/** Adds the generation and the transition time, which changes only when the status does. */
export function toConditions(
  updates: readonly ConditionUpdate[],
  previous: readonly Condition[] | undefined,
  observedGeneration: number | undefined,
  now: number,
): Condition[] {
  return updates.map((update) => {
    const before = findCondition(previous, update.type);
    const lastTransitionTime = before?.status === update.status ? before.lastTransitionTime : timestamp(now);
    return { ...update, observedGeneration, lastTransitionTime };
  });
}

/** Sets these conditions and keeps everyone else's, in their order. */
export function withConditions(existing: readonly Condition[], own: readonly Condition[]): Condition[] {
  return [
    ...existing.map((condition) => findCondition(own, condition.type) ?? condition),
    ...own.filter(({ type }) => !findCondition(existing, type)),
  ];
}
