import { formatDuration } from "../../api/duration.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { truncate } from "../../api/text.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { reportedVersionIn } from "../../clusterversion/feedback.ts";
import { versionProgressOf } from "../../clusterversion/progress.ts";
import { requestIn, type VersionRequest, versionWork } from "../../clusterversion/request.ts";
import { operatorsProgressOf } from "./operators/progress.ts";
import { operatorsWork } from "./operators/work.ts";
import type { UpgradeRecord } from "./record.ts";
import { isUnreachable } from "./selection.ts";
import type { OperatorChoice, UpgradeSettings } from "./settings.ts";
import {
  deadlineOf,
  nextPhase,
  notStarted,
  type Phase,
  type PhaseStatus,
  runningPhase,
  type UpgradeTarget,
} from "./target.ts";

/** How one cluster moves through its phases. */

export interface UpgradeContext {
  readonly settings: UpgradeSettings;
  readonly record: UpgradeRecord;
  readonly fleet: ReadonlyMap<string, ManagedCluster>;
  /** This upgrade's work, unless it is being deleted. */
  workOf(cluster: string, phase: Phase): ManifestWork | undefined;
  /** Someone else has the work that this phase needs. */
  isTaken(cluster: string, phase: Phase): boolean;
  /** Why the hub could not write a cluster's work. */
  readonly undelivered: ReadonlyMap<string, string>;
  readonly now: number;
}

const longestMessage = 600;

export function begin(target: UpgradeTarget, phase: Phase, { record, now }: UpgradeContext): UpgradeTarget {
  const timer = { for: record[phase].digest, since: new Date(now).toISOString() };
  return { ...target, timer, [phase]: { state: "Initialized", message: "waiting for the cluster's agent" } };
}

export function end(target: UpgradeTarget, phase: Phase, status: PhaseStatus): UpgradeTarget {
  return { ...target, timer: undefined, [phase]: status };
}

/** Moves one cluster on. `mayStart` allows it to begin a new phase. Returns undefined if the cluster leaves the upgrade. */
export function advance(stored: UpgradeTarget, mayStart: boolean, context: UpgradeContext): UpgradeTarget | undefined {
  const { settings, record, fleet } = context;
  const phase = runningPhase(stored);
  if (!phase) return stored;
  const { name } = stored;
  const isDismissed = stored.timer?.isDismissed ?? false;
  const isCurrent = stored.timer?.for === record[phase].digest;
  const isForThisSpec = settings[phase] !== undefined && !isDismissed && (isCurrent || mayStart);
  const giveUpSlot = (): UpgradeTarget | undefined => (isDismissed ? undefined : end(stored, phase, notStarted));

  if (!isForThisSpec) return (phase === "platform" && finishEarlierUpdate(stored, context)) || giveUpSlot();
  if (!fleet.has(name)) return end(stored, phase, { state: "Failed", message: "the cluster was removed from the hub" });
  if (context.isTaken(name, phase)) return giveUpSlot();

  const target = isCurrent ? stored : begin(stored, phase, context);
  const progressed = phase === "platform" ? followPlatform(target, context) : followOperators(target, context);
  const next = nextPhase(progressed, settings);
  // The slot is kept from one phase to the next.
  return progressed[phase].state === "Completed" && next && mayStart ? begin(progressed, next, context) : progressed;
}

/**
 * An OpenShift update cannot be cancelled, so one that the spec no longer asks for keeps its concurrency slot until it
 * ends.
 */
function finishEarlierUpdate(target: UpgradeTarget, context: UpgradeContext): UpgradeTarget | undefined {
  const work = context.workOf(target.name, "platform");
  if (!work || !context.fleet.has(target.name)) return undefined;
  const request = requestIn(work);
  const progress = versionProgressOf(request, work);
  const timer = target.timer ?? { for: "earlier", since: new Date(context.now).toISOString() };
  if (progress.state === "Completed" || isOverdue({ ...target, timer }, context)) return undefined;
  const message = truncate(`finishing the earlier update to ${request.version}: ${progress.message}`, longestMessage);
  return { ...target, timer, platform: { ...progress, message } };
}

function followPlatform(target: UpgradeTarget, context: UpgradeContext): UpgradeTarget {
  const work = context.workOf(target.name, "platform");
  const clusterID = target.clusterID || reportedVersionIn(work)?.clusterID || "";
  return recordProgress(
    { ...target, clusterID },
    "platform",
    versionProgressOf(context.settings.platform as VersionRequest, work),
    context,
  );
}

function followOperators(target: UpgradeTarget, context: UpgradeContext): UpgradeTarget {
  const { settings, now } = context;
  const { progress } = operatorsProgressOf(
    settings.operators as OperatorChoice,
    context.workOf(target.name, "operators"),
  );
  const cluster = context.fleet.get(target.name);
  // An unreachable cluster could not report a further operator upgrade, so it does not count as quiet.
  const isQuiet = progress.state === "Completed" && cluster !== undefined && !isUnreachable(cluster);
  const quietSince = isQuiet ? (target.timer?.quietSince ?? new Date(now).toISOString()) : undefined;
  const timed = { ...target, timer: target.timer && { ...target.timer, quietSince } };
  // Between two successive upgrades an operator looks up to date, so it must stay so for `settle`.
  const hasSettled = isQuiet && (now >= (settledAt(timed, settings) ?? now) || isOverdue(timed, context));
  const isSettling = progress.state === "Completed" && !hasSettled;
  const settling = { state: "Partial", message: `${progress.message}; watching for further upgrades` } as const;
  return recordProgress(timed, "operators", isSettling ? settling : progress, context);
}

export function settledAt({ timer }: UpgradeTarget, { settle }: UpgradeSettings): number | undefined {
  return timer?.quietSince ? Date.parse(timer.quietSince) + settle : undefined;
}

function recordProgress(
  target: UpgradeTarget,
  phase: Phase,
  progress: PhaseStatus,
  context: UpgradeContext,
): UpgradeTarget {
  const reported = { ...progress, message: truncate(progress.message ?? "", longestMessage) };
  if (progress.state === "Completed" || progress.state === "Failed") return end(target, phase, reported);

  const cluster = context.fleet.get(target.name);
  const blocker =
    context.undelivered.get(target.name) ??
    (cluster && isUnreachable(cluster) ? `the cluster is unreachable; ${reported.message}` : undefined);
  const status = blocker ? { ...reported, message: truncate(blocker, longestMessage), isFailing: true } : reported;
  if (isOverdue(target, context)) {
    const message = `timed out after ${formatDuration(context.settings.timeouts[phase])}: ${status.message}`;
    return end(target, phase, { ...status, state: "Failed", message });
  }
  // A recreated work has no feedback yet, which must not take the state back from Partial.
  return { ...target, [phase]: target[phase].state === "Partial" ? { ...status, state: "Partial" } : status };
}

export function isOverdue(target: UpgradeTarget, { settings, now }: UpgradeContext): boolean {
  return now >= (deadlineOf(target, settings) ?? Infinity);
}

/** The works that a cluster is to have now. */
export function worksFor(target: UpgradeTarget, { settings, record, workOf }: UpgradeContext): ManifestWork[] {
  const phase = runningPhase(target);
  if (!phase) return [];
  const { name, timer } = target;
  const isCurrent = phase === "platform" && timer?.for === record.platform.digest && !timer.isDismissed;
  // The platform's work stays through the operators' phase, as others take it to mean that the cluster is busy.
  const present = workOf(name, "platform");
  const request = isCurrent ? settings.platform : present && requestIn(present);
  const operators = phase === "operators" && settings.operators;
  return [
    ...(request ? [versionWork(name, request)] : []),
    ...(operators ? [operatorsWork(name, operatorsProgressOf(operators, workOf(name, "operators")).needs)] : []),
  ];
}
