import { nextStep, type Progress, type RolloutStep, type Stage } from "../../rollout/next-step.ts";
import { end, isoTime, type UpgradeContext } from "./context.ts";
import { isUnreachable } from "./selection.ts";
import { canaryStage } from "./stages.ts";
import { isBlocked, runningPhase, targetStateOf, type UpgradeTarget } from "./target.ts";

/** Which waiting clusters start, by the stages, the soak and the windows. */

type Targets = ReadonlyMap<string, UpgradeTarget>;

/** The stages that are on trial: each has a soak to last, and nothing after it has begun. */
function soakingStages(stages: readonly Stage[], targets: Targets, { settings, record }: UpgradeContext): Stage[] {
  const isUnderWay = ({ name, clusters }: Stage): boolean =>
    record.succeededAt?.[name] !== undefined ||
    clusters.some((cluster) => runningPhase(targets.get(cluster) as UpgradeTarget));
  const last = Math.max(stages.findLastIndex(isUnderWay), 0);
  const isDue = (target: UpgradeTarget): boolean => targetStateOf(target, settings) === "waiting" && !isBlocked(target);
  const isAnyoneLeft = stages
    .slice(last + 1)
    .some(({ clusters }) => clusters.some((name) => isDue(targets.get(name) as UpgradeTarget)));
  return settings.soak > 0 && isAnyoneLeft ? stages.slice(last, last + 1) : [];
}

/** The clusters that succeeded, and have turned unhealthy before the next stage began. */
export function failedInSoak(stages: readonly Stage[], targets: Targets, context: UpgradeContext): UpgradeTarget[] {
  return soakingStages(stages, targets, context)
    .flatMap(({ clusters }) => clusters.map((name) => targets.get(name) as UpgradeTarget))
    .flatMap((target) => {
      const failing = targetStateOf(target, context.settings) === "succeeded" && context.driverOf(target.name)?.failing;
      return failing
        ? [end(target, "platform", { state: "Failed", message: `it failed during the soak: ${failing}` })]
        : [];
    });
}

/** `before` holds the stored states. A cluster that was at the version already starts no soak. */
export function successTimes(
  stages: readonly Stage[],
  targets: Targets,
  before: readonly UpgradeTarget[],
  { settings, record, now }: UpgradeContext,
): Record<string, string> | undefined {
  if (settings.soak === 0) return undefined;
  const wasRunning = new Set(before.filter(runningPhase).map(({ name }) => name));
  const hasJustSucceeded = (name: string): boolean =>
    wasRunning.has(name) && targetStateOf(targets.get(name) as UpgradeTarget, settings) === "succeeded";
  const fresh = stages.filter(({ clusters }) => clusters.some(hasJustSucceeded));
  return { ...record.succeededAt, ...Object.fromEntries(fresh.map(({ name }) => [name, isoTime(now)])) };
}

export interface UpgradeSchedule extends RolloutStep {
  /** Nothing runs or waits for a time, and whatever is left is blocked or behind a stage that is. */
  readonly isStuck: boolean;
}

export function scheduleOf(stages: readonly Stage[], targets: Targets, context: UpgradeContext): UpgradeSchedule {
  const { settings, record, fleet, now } = context;
  const stageOf = new Map(stages.flatMap((stage) => stage.clusters.map((cluster) => [cluster, stage] as const)));
  const soaking = soakingStages(stages, targets, context);
  const progressOf = (name: string): Progress => {
    const [target, stage] = [targets.get(name) as UpgradeTarget, stageOf.get(name) as Stage];
    const state = targetStateOf(target, settings);
    if (state === "succeeded") {
      const cluster = fleet.get(name);
      // What a silent cluster last reported does not show that it has lasted.
      if (soaking.includes(stage) && cluster && isUnreachable(cluster)) return { state: "deferred" };
      return { state, at: Date.parse(record.succeededAt?.[stage.name] ?? "") || 0 };
    }
    if (state !== "waiting") return { state };
    // Every canary must pass, whereas the other stages go on without a blocked cluster.
    if (isBlocked(target)) return { state: stage.name === canaryStage ? "deferred" : "away" };
    return { state: context.windowOf(name).isOpen ? "waiting" : "deferred" };
  };
  const step = nextStep(stages, progressOf, { concurrency: settings.maxConcurrency, soak: settings.soak }, now);
  const left = (step.stage?.clusters ?? [...targets.keys()]).filter(
    (name) => !["succeeded", "failed"].includes(progressOf(name).state),
  );
  const isStuck =
    ["progressing", "complete"].includes(step.phase) &&
    step.running.length === 0 &&
    left.length > 0 &&
    left.every((name) => isBlocked(targets.get(name) as UpgradeTarget));
  return { ...step, isStuck };
}
