import { findCondition } from "../conditions.ts";
import type { ClusterCurator } from "./cluster-curator.ts";
import { type CurationState, stateOf } from "./conditions.ts";
import { parseJobMessage } from "./job-message.ts";
import { jobCondition } from "./keys.ts";
import { runOf } from "./run.ts";
import { type CurationStep, conditionTypeOf, isStepName, stepSummaries } from "./steps.ts";

export interface StepProgress {
  /** The container's name, for `kubectl logs -c`. */
  readonly name: string;
  /** `Skipped`: the curation ended before this step. */
  readonly state: CurationState | "Pending" | "Skipped";
  /** What the step last said, or else what it will do. */
  readonly message: string;
  /** When it entered this state. */
  readonly since?: string | undefined;
}

export interface CurationProgress {
  /** What is under way, or was last done. Absent if nothing was ever asked. */
  readonly curation?: string | undefined;
  /** `Pending`: asked for, and not yet taken up. */
  readonly state: CurationState | "Idle" | "Pending";
  readonly message: string;
  readonly since?: string | undefined;
  readonly job?: string | undefined;
  readonly steps: readonly StepProgress[];
}

/** A curator's latest curation, with its steps in order. It also reads the conditions of OCM's controller. */
export function progressOf(curator: ClusterCurator): CurationProgress {
  const { spec, status } = curator;
  const overall = findCondition(status?.conditions, jobCondition);
  if (!overall) {
    const curation = spec?.desiredCuration;
    return { curation, state: curation ? "Pending" : "Idle", message: "", steps: [] };
  }

  const run = runOf(curator);
  const state = stateOf(overall);
  const reported = (status?.conditions ?? []).flatMap(({ type }) => (isStepName(type) ? [{ name: type }] : []));
  const steps = (run?.steps ?? reported).map(({ name, action }: CurationStep): StepProgress => {
    const condition = findCondition(status?.conditions, conditionTypeOf(name));
    if (condition)
      return { name, state: stateOf(condition), message: condition.message, since: condition.lastTransitionTime };
    const message = action ? stepSummaries[action] : "A container from overrideJob";
    return { name, state: overall.status === "True" ? "Skipped" : "Pending", message };
  });
  const { job, curation } = parseJobMessage(overall.message);
  return { curation, state, message: overall.message, since: overall.lastTransitionTime, job, steps };
}

/** The steps of a run that have yet to succeed. */
export function unfinished<T extends CurationStep>({ status }: ClusterCurator, steps: readonly T[]): T[] {
  return steps.filter(({ name }) => {
    const condition = findCondition(status?.conditions, conditionTypeOf(name));
    return !condition || stateOf(condition) !== "Succeeded";
  });
}
