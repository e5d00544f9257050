import { truncate } from "../../api/text.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { versionProgressOf } from "../../clusterversion/progress.ts";
import { requestIn } from "../../clusterversion/request.ts";
import { end, isOverdue, isoTime, longestMessage, recordProgress, type UpgradeContext } from "./context.ts";
import { operatorsProgressOf } from "./operators/progress.ts";
import { operatorsWork } from "./operators/work.ts";
import { followPlatform } from "./platform/follow.ts";
import { ordersIn, platformWork } from "./platform/work.ts";
import { isUnreachable } from "./selection.ts";
import type { OperatorChoice, UpgradeSettings } from "./settings.ts";
import { nextPhase, notStarted, runningPhase, type TargetPhase, type UpgradeTarget } from "./target.ts";

/** How one cluster moves through its phases. */

export function begin(target: UpgradeTarget, phase: TargetPhase, context: UpgradeContext): UpgradeTarget {
  const timer = { for: context.record[phase].digest, since: isoTime(context.now) };
  const begun = { ...target, timer, [phase]: { state: "Initialized", message: "waiting for the cluster's agent" } };
  return phase === "platform" ? followPlatform(begun, context) : begun;
}

export interface Permissions {
  /** It may go on to its next phase. */
  readonly mayContinue: boolean;
  /** It may be turned to an edited goal in mid-phase. */
  readonly mayRetarget: boolean;
}

/** Moves one running cluster on. Returns undefined if the cluster leaves the upgrade. */
export function advance(
  stored: UpgradeTarget,
  { mayContinue, mayRetarget }: Permissions,
  context: UpgradeContext,
): UpgradeTarget | undefined {
  const { settings, record, fleet } = context;
  const phase = runningPhase(stored);
  if (!phase) return stored;
  const { name } = stored;
  const { isOpen } = context.windowOf(name);
  const isDismissed = stored.timer?.isDismissed ?? false;
  const isCurrent = stored.timer?.for === record[phase].digest;
  const isForThisSpec = settings[phase] !== undefined && !isDismissed && (isCurrent || (mayRetarget && isOpen));
  const giveUpSlot = (): UpgradeTarget | undefined => (isDismissed ? undefined : end(stored, phase, notStarted));

  if (!isForThisSpec) return (phase === "platform" && finishEarlierUpdate(stored, context)) || giveUpSlot();
  if (!fleet.has(name)) return end(stored, phase, { state: "Failed", message: "the cluster was removed from the hub" });
  if (context.isTaken(name, phase)) return giveUpSlot();

  const progressed =
    phase === "operators"
      ? followOperators(isCurrent ? stored : begin(stored, phase, context), context)
      : isCurrent
        ? followPlatform(stored, context)
        : retarget(stored, context);
  const next = nextPhase(progressed, settings);
  // The slot is kept from one phase to the next.
  return progressed[phase].state === "Completed" && next && mayContinue && isOpen
    ? begin(progressed, next, context)
    : progressed;
}

function retarget(target: UpgradeTarget, context: UpgradeContext): UpgradeTarget {
  const isBlocked = context.driverOf(target.name)?.next(undefined).action === "block";
  if (!isBlocked) return begin(target, "platform", context);
  return finishEarlierUpdate(target, context) ?? end(target, "platform", notStarted);
}

/**
 * An update cannot be cancelled, so one that the spec no longer asks for keeps its concurrency slot until it ends. A
 * request that the cluster refuses is withdrawn instead.
 */
function finishEarlierUpdate(target: UpgradeTarget, context: UpgradeContext): UpgradeTarget | undefined {
  const work = context.workOf(target.name, "platform");
  if (!work || !context.fleet.has(target.name)) return undefined;
  const request = requestIn(work);
  const version = request.version ?? target.timer?.hop;
  if (!version) return undefined;
  // The driver is asked for a hosted cluster, whose pools are part of its update and may still have to be edited.
  const { progress, orders } = request.version
    ? { progress: versionProgressOf(request, work), orders: ordersIn(work) }
    : (context.driverOf(target.name, version)?.follow(version, undefined) ?? {});
  const timer = target.timer ?? { for: "earlier", since: isoTime(context.now) };
  const isRefused = progress?.state === "Initialized" && progress.isFailing;
  if (!progress || progress.state === "Completed" || isRefused || isOverdue({ ...target, timer }, context))
    return undefined;
  const message = truncate(`finishing the earlier update to ${version}: ${progress.message}`, longestMessage);
  return { ...target, timer, orders, platform: { ...progress, message } };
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
  const quietSince = isQuiet ? (target.timer?.quietSince ?? isoTime(now)) : undefined;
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

/** The works that a cluster is to have now. */
export function worksFor(target: UpgradeTarget, { settings, workOf }: UpgradeContext): ManifestWork[] {
  const phase = runningPhase(target);
  if (!phase) return [];
  const { name } = target;
  // The platform's work stays through the operators' phase, as others take it to mean that the cluster is busy.
  const present = workOf(name, "platform");
  const orders = phase === "platform" ? (target.orders ?? {}) : present && ordersIn(present);
  const operators = phase === "operators" && settings.operators;
  return [
    ...(orders ? [platformWork(name, orders)] : []),
    ...(operators ? [operatorsWork(name, operatorsProgressOf(operators, workOf(name, "operators")).needs)] : []),
  ];
}
