import type { RolloutRecord } from "../../../api/inventory.ts";
import { Problem } from "../../../api/problem.ts";
import { firstFew, truncate } from "../../../api/text.ts";
import type { RolloutStep, Stage } from "../../../rollout/next-step.ts";
import type { ClusterStatus } from "../../destination.ts";
import type { ClusterState, ClusterUpdate, FleetDiff, WriteErrors } from "../cluster-state.ts";
import { isDone, needsUpdate, removableIn, withWriteErrors } from "../cluster-state.ts";
import { statusOfCluster } from "../cluster-status.ts";
import type { ClusterSelection } from "../placement/selection.ts";
import { hasStarted, stepOf } from "./progress.ts";
import type { RolloutSettings } from "./settings.ts";
import { stagesByCluster, stagesOf } from "./stages.ts";

export interface RolloutInput {
  readonly record: RolloutRecord;
  /** Undefined means all at once. */
  readonly settings: RolloutSettings | undefined;
  readonly selection: ClusterSelection;
  /** What the clusters are to get: the newest revision or, after a rollback, the last good one. */
  readonly target: Pick<FleetDiff, "revision" | "clusters">;
  readonly writeErrors: WriteErrors;
  readonly awaitsPrehooks: boolean;
  readonly mayPrune: boolean;
  readonly canRollBack: boolean;
  readonly activeSince: number;
  readonly now: number;
}

export interface RolloutDecision extends Pick<RolloutInput, "record" | "settings" | "target"> {
  /** Empty when all clusters go at once, or when `stageProblem` says why there are none. */
  readonly stages: readonly Stage[];
  readonly stageProblem: Problem | undefined;
  /** Present while a staged rollout is progressing. */
  readonly step: RolloutStep | undefined;
  /** The stage that the rollout has reached, and that only a person can start. */
  readonly awaitsApproval: Stage | undefined;
  /** The clusters whose turn has come. */
  readonly due: ReadonlySet<string>;
  readonly updates: readonly ClusterUpdate[];
  /** Deletions cannot be made at present. The rollout waits, or they would pass every stage untried. */
  readonly isStalled: boolean;
  /** `target` has just failed. No cluster is due until they are compared with the last good revision. */
  readonly startsRollback: boolean;
}

/** Which clusters move on, and what becomes of the rollout. */
export function decideRollout(input: RolloutInput): RolloutDecision {
  const { settings, selection, target, awaitsPrehooks, mayPrune } = input;
  const clusters = withWriteErrors(target.clusters, input.writeErrors);
  const found = settings ? stagesOf(selection, settings) : [];
  const [stages, stageProblem] = found instanceof Problem ? [[], found] : [found, undefined];
  const isStalled = !mayPrune && clusters.some(({ diff }) => diff && removableIn(diff).length > 0);
  const isMoving = input.record.phase === "Progressing" && !awaitsPrehooks && !isStalled;
  // Decisions that are being rewritten may lack the canaries.
  const hasStages = settings && !stageProblem && (selection.isComplete || !settings.byGroups);
  const {
    step,
    awaitsApproval,
    healthySince = input.record.healthySince,
  }: Partial<ReturnType<typeof stepOf>> = isMoving && hasStages ? stepOf({ ...input, settings }, stages, clusters) : {};

  const isFinished = settings ? step?.phase === "complete" : areAllDone(clusters);
  let record: RolloutRecord = { ...input.record, healthySince };
  if (isMoving && isFinished && clusters.some(isDone)) record = { ...record, phase: "Complete", healthySince: {} };
  else if (step?.phase === "halted") record = halt(input, step);

  const { id, phase } = record;
  const startsRollback = phase === "RolledBack" && input.record.phase !== "RolledBack";
  const starting = new Set(step?.start);
  const isOpenToAll = phase === "Complete" || phase === "RolledBack" || (phase === "Progressing" && !settings);
  const isDue = (cluster: ClusterState): boolean =>
    !awaitsPrehooks && !startsRollback && (isOpenToAll || hasStarted(cluster, record) || starting.has(cluster.name));
  const due = clusters.filter(isDue);
  // What a failed revision had deleted would have to be made anew by the rollback.
  const removeWhen = settings && (phase === "Progressing" || phase === "Halted") ? "healthy" : "applied";
  const updates = due.flatMap((cluster): ClusterUpdate[] => {
    const { diff } = cluster;
    const isStarting = starting.has(cluster.name);
    if (!diff || cluster.waitsFor || !(isStarting || cluster.problem || needsUpdate(diff))) return [];
    const progress = { rollout: id, revision: target.revision, hasStarted: hasStarted(cluster, record), isStarting };
    return [{ cluster, diff, ...progress, mayPrune, removeWhen }];
  });
  const names = new Set(due.map(({ name }) => name));
  return {
    record,
    settings,
    target,
    stages,
    stageProblem,
    step,
    awaitsApproval,
    due: names,
    updates,
    isStalled,
    startsRollback,
  };
}

/** When to decide again, although nothing has changed. */
export function rolloutWakeAt({ record, step, target }: RolloutDecision, now: number): number | undefined {
  if (record.phase === "Progressing") return step?.wakeAt;
  // Clusters keep their works until the last stage is over, and may move to Deliveries from then on.
  const mayMove = step?.phase === "complete" && target.clusters.some(({ sent }) => sent.works.length > 0);
  return mayMove ? now + 1 : undefined;
}

/** Every cluster that can take the revision has it, and is healthy. */
export function areAllDone(clusters: readonly ClusterState[]): boolean {
  return clusters.every((each) => isDone(each) || each.isUnreachable || each.waitsFor || !each.diff || each.problem);
}

function halt({ record, settings, canRollBack, target }: RolloutInput, { stage, failed }: RolloutStep): RolloutRecord {
  const explain = (cluster: ClusterState): string => {
    const { message } = statusOfCluster(cluster, { revision: target.revision, stage: stage?.name, isDue: true });
    return `${cluster.name}: ${cluster.isUnreachable ? "it stopped answering" : (message ?? "it did not finish in time")}`;
  };
  const [inStage, hasFailed] = [new Set(stage?.clusters), new Set(failed)];
  const clusters = target.clusters.filter(({ name }) => inStage.has(name) && hasFailed.has(name));
  const cause = truncate(`failed in stage ${stage?.name}: ${firstFew(clusters.map(explain))}`, 1200);
  if (!settings?.rollsBack || !canRollBack) return { ...record, phase: "Halted", cause, failedStage: stage?.name };
  // What was approved for the revision says nothing of what going back would delete.
  return { ...record, phase: "RolledBack", cause, failedStage: stage?.name, approved: undefined };
}

export function clusterStatuses({ target, stages, due }: RolloutDecision, writeErrors: WriteErrors): ClusterStatus[] {
  const stageOf = stagesByCluster(stages);
  return withWriteErrors(target.clusters, writeErrors).map((cluster) =>
    statusOfCluster(cluster, {
      revision: target.revision,
      stage: stageOf.get(cluster.name),
      isDue: due.has(cluster.name),
    }),
  );
}

/** Every reachable cluster has applied the revision, and no stage is still to pass. */
export function isFullyApplied(decision: RolloutDecision, writeErrors: WriteErrors): boolean {
  const { record, settings } = decision;
  if (record.phase !== "Complete" && (settings || record.phase !== "Progressing")) return false;
  const reachable = clusterStatuses(decision, writeErrors).filter(({ sync }) => sync !== "Unreachable");
  return reachable.length > 0 && reachable.every(({ sync }) => sync === "Synced");
}
