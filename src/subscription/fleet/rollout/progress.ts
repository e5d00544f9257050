import type { RolloutRecord } from "../../../api/inventory.ts";
import { nextStep, type Progress, type Stage, type Step } from "../../../rollout/next-step.ts";
import type { ClusterState } from "../cluster-state.ts";
import { isDone } from "../cluster-state.ts";
import { amountOf, type RolloutSettings } from "./settings.ts";
import { stagesByCluster } from "./stages.ts";

/** How far each cluster has come in a staged rollout. What must survive a restart is in the record and in what was sent. */

export function hasStarted({ progress, diff }: ClusterState, { id }: RolloutRecord): boolean {
  return progress?.rollout === id && (!diff || progress.digest === diff.digest);
}

export interface StagedRollout {
  readonly record: RolloutRecord;
  readonly settings: RolloutSettings;
  /** Since when the hub has been able to write. A pause or an outage counts against no cluster's deadline. */
  readonly activeSince: number;
  readonly now: number;
}

export function progressOf(cluster: ClusterState, stage: string, rollout: StagedRollout): Progress {
  const { record, settings, activeSince, now } = rollout;
  const { diff, progress, problem, waitsFor } = cluster;
  const started = hasStarted(cluster, record);
  const deadline = Math.max(progress?.startedAt ?? 0, activeSince) + settings.deadline;
  const running: Progress = { state: "running", deadline };
  // A cluster that falls silent after receiving a revision may have been broken by it.
  if (cluster.isUnreachable) return started ? running : { state: "away" };
  const isRefused = diff ? diff.refusal !== undefined : problem?.reason !== "SubstitutionFailed";
  if (isRefused && !waitsFor) return { state: "failed" };
  if (!diff || problem || waitsFor) return { state: "away" };
  if (isDone(cluster)) return { state: "succeeded", at: record.healthySince[stage] ?? now };
  if (!started) return { state: "waiting" };
  // What had failed before may be what this revision fixes, so it has until the deadline to recover.
  const hasBroken = !progress?.wasFailing && diff.health === "Failed";
  return hasBroken ? { state: "failed" } : running;
}

/** For a rollout that is progressing: which clusters start, and since when each stage has been healthy. */
export function stepOf(
  rollout: StagedRollout,
  stages: readonly Stage[],
  clusters: readonly ClusterState[],
): { step: Step; healthySince: RolloutRecord["healthySince"] } {
  const { record, settings, now } = rollout;
  const stageOf = stagesByCluster(stages);
  const progress = new Map(
    clusters.map((each) => [each.name, progressOf(each, stageOf.get(each.name) ?? "", rollout)]),
  );
  const pace = { concurrency: Math.max(1, amountOf(settings.concurrency, clusters.length)), soak: settings.soak };
  const step = nextStep(stages, (cluster) => progress.get(cluster) ?? { state: "away" }, pace, now);
  const reached = step.stage ? stages.indexOf(step.stage) + Number(step.phase === "soaking") : 0;
  const passed = stages.slice(0, reached).map(({ name }) => [name, record.healthySince[name] ?? now]);
  return { step, healthySince: Object.fromEntries(passed) };
}
