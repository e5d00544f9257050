import type { RolloutRecord } from "../../../api/inventory.ts";
import { nextStep, type Progress, type RolloutStep, type Stage } from "../../../rollout/next-step.ts";
import type { ClusterState } from "../cluster-state.ts";
import { isDone, needsUpdate } from "../cluster-state.ts";
import { amountOf, type RolloutSettings } from "./settings.ts";
import { approvedStages } from "./stage-approval.ts";
import { type RolloutStage, stagesByCluster } from "./stages.ts";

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
  stages: readonly RolloutStage[],
  clusters: readonly ClusterState[],
): { step: RolloutStep; healthySince: RolloutRecord["healthySince"]; awaitsApproval: Stage | undefined } {
  const { record, settings, now } = rollout;
  const stageOf = stagesByCluster(stages);
  const progress = new Map(
    clusters.map((each) => [each.name, progressOf(each, stageOf.get(each.name) ?? "", rollout)]),
  );
  const unapproved = unapprovedStages(rollout, stages, clusters);
  // Those that would be skipped wait too, or they would catch up later with no approval.
  for (const name of unapproved.flatMap((stage) => stage.clusters))
    if (["waiting", "away"].includes(progress.get(name)?.state ?? "away")) progress.set(name, { state: "deferred" });
  const pace = { concurrency: Math.max(1, amountOf(settings.concurrency, clusters.length)), soak: settings.soak };
  const step = nextStep(stages, (cluster) => progress.get(cluster) ?? { state: "away" }, pace, now);
  const reached = step.stage ? stages.indexOf(step.stage) + Number(step.phase === "soaking") : 0;
  const passed = stages.slice(0, reached).map(({ name }) => [name, record.healthySince[name] ?? now]);
  const hasArrived = step.phase === "progressing" && unapproved.some((stage) => stage === step.stage);
  return { step, healthySince: Object.fromEntries(passed), awaitsApproval: hasArrived ? unapproved[0] : undefined };
}

/** The first stage that lacks its approval and all after it, unless the rollout has nothing left to change in them. */
function unapprovedStages(
  { record, settings }: StagedRollout,
  stages: readonly RolloutStage[],
  clusters: readonly ClusterState[],
): Stage[] {
  const approved = approvedStages(settings.approved, record.run);
  const first = stages.findIndex(({ name, needsApproval }) => needsApproval && !approved.includes(name));
  const rest = first < 0 ? [] : stages.slice(first);
  const names = new Set(rest.flatMap((stage) => stage.clusters));
  const wouldChange = (cluster: ClusterState): boolean =>
    names.has(cluster.name) && !hasStarted(cluster, record) && (!cluster.diff || needsUpdate(cluster.diff));
  return clusters.some(wouldChange) ? rest : [];
}
