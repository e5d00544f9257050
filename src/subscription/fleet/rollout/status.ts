import { timestamp } from "../../../api/conditions.ts";
import type { SubscriptionState } from "../../../api/subscription.ts";
import { shortRevision } from "../../../api/text.ts";
import type { Stage } from "../../../rollout/next-step.ts";
import type { Cause } from "../../destination.ts";
import { isDone } from "../cluster-state.ts";
import type { RolloutDecision } from "./decide-rollout.ts";

const stagesShown = 20;

/** Why the rollout of `revision` goes no further, if it does not. */
export function rolloutFailure(decision: RolloutDecision, revision: string, key: string): Cause | undefined {
  const { record, target, stageProblem, awaitsApproval } = decision;
  if (awaitsApproval)
    return { reason: "AwaitingApproval", message: `${shortRevision(revision)}: ${describeWait(awaitsApproval, key)}` };
  const failure = `the rollout of ${shortRevision(revision)} ${record.cause}`;
  const remedy = "commit a fix, or try again with: fleetsync sync";
  if (record.phase === "Halted") return { reason: "RolloutHalted", message: `${failure}; ${remedy}` };
  if (record.phase !== "RolledBack") return record.phase === "Progressing" ? stageProblem : undefined;
  const message = `${failure}; the clusters are held to ${shortRevision(target.revision)}; ${remedy}`;
  return { reason: "RolledBack", message };
}

function describeWait({ name }: Stage, key: string): string {
  return `stage ${name} waits for approval; to review and release: fleetsync promote ${key}`;
}

/** The Subscription's `status.rollout`. Absent when all clusters go at once. */
export function rolloutStatus(
  decision: RolloutDecision,
  revision: string,
  now: number,
  key: string,
): SubscriptionState["rollout"] {
  const { record, settings, target, stages, step, awaitsApproval } = decision;
  if (!settings) return undefined;
  const { phase, cause } = record;
  const done = new Set(phase === "RolledBack" ? [] : target.clusters.filter(isDone).map(({ name }) => name));
  const doneIn = ({ clusters }: Stage): number => clusters.filter((cluster) => done.has(cluster)).length;
  const stage =
    phase === "Progressing" ? (awaitsApproval ?? step?.stage) : stages.find(({ name }) => name === record.failedStage);
  const isSoaking = stage && step?.phase === "soaking";

  const describe = (current: Stage): string => {
    const { name, clusters } = current;
    if (awaitsApproval) return describeWait(current, key);
    if (isSoaking)
      return `stage ${name} is healthy, and soaks until ${timestamp((record.healthySince[name] ?? now) + settings.soak)}`;
    const isIdle = doneIn(current) + (step?.start.length ?? 0) + (step?.running.length ?? 0) === 0;
    return isIdle
      ? `stage ${name} has no cluster that can take the revision`
      : `stage ${name} has ${doneIn(current)} of ${clusters.length} clusters healthy`;
  };
  const first = Math.max(0, Math.min((stage ? stages.indexOf(stage) : 0) - 2, stages.length - stagesShown));
  return {
    revision,
    phase: awaitsApproval ? "AwaitingApproval" : isSoaking ? "Soaking" : phase,
    stage: stage?.name,
    run: awaitsApproval && record.run,
    message: cause ?? (stage && describe(stage)),
    stages: stages
      .slice(first, first + stagesShown)
      .map((each) => ({ name: each.name, clusters: each.clusters.length, done: doneIn(each) })),
  };
}
