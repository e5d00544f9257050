import { cached } from "../../api/collections.ts";
import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { indexInstallations } from "../../clusterversion/installations.ts";
import { versionWorkName } from "../../clusterversion/request.ts";
import { holderName, holderOf } from "../../clusterversion/works.ts";
import { earliest } from "../../kube/control-loop.ts";
import type { Stage } from "../../rollout/next-step.ts";
import { advance, begin, settledAt, worksFor } from "./advance.ts";
import { isoTime, type UpgradeContext } from "./context.ts";
import { operatorsWorkName } from "./operators/work.ts";
import { driverFor } from "./platform/choose.ts";
import type { PlatformDriver } from "./platform/driver.ts";
import { type Writes, withWithdrawals } from "./platform/work.ts";
import { failDowngrade, wait } from "./queue.ts";
import { awaitingOthers, recordOf, type Timer, type UpgradeRecord } from "./record.ts";
import { failedInSoak, scheduleOf, successTimes, type UpgradeSchedule } from "./schedule.ts";
import { isLeaving, isUnreachable } from "./selection.ts";
import type { UpgradeSettings } from "./settings.ts";
import type { UpgradeSnapshot } from "./snapshot.ts";
import { placedBy, stagesOf } from "./stages.ts";
import {
  deadlineOf,
  failedPhase,
  nextPhase,
  phases,
  runningPhase,
  type TargetPhase,
  targetStateOf,
  targetsIn,
  type UpgradeTarget,
} from "./target.ts";
import { isEditedSinceStatus, selectTargets, type TargetList } from "./target-list.ts";
import { clusterWindows } from "./windows.ts";

/** The next step of one run: an upgrade's clusters on their way to one goal. */
export interface RunDecision extends TargetList, Writes {
  /** With a stream's present release as the goal. */
  readonly settings: UpgradeSettings;
  readonly context: UpgradeContext;
  readonly record: UpgradeRecord;
  /** By waiting cluster, the other owner that is upgrading it. */
  readonly held: ReadonlyMap<string, string>;
  /** Their clusters are in the order in which they start. */
  readonly stages: readonly Stage[];
  readonly schedule: UpgradeSchedule;
  /** Why no cluster starts for the moment. */
  readonly hold: string | undefined;
  /** Only blocked clusters are left, and the run goes on if one is freed. */
  readonly isBlocked: boolean;
  readonly hasEnded: boolean;
  readonly wakeAt: number | undefined;
}

const workNames = { platform: versionWorkName, operators: operatorsWorkName };

/** It depends only on stored state, so a restart changes nothing. With `streamHold`, no further cluster starts. */
export function decideRun(snapshot: UpgradeSnapshot, streamHold?: string): RunDecision {
  const { upgrade, settings, now } = snapshot;
  const { context: stored, otherHolder } = contextOf(snapshot);
  const placed = snapshot.placement && placedBy(snapshot.placement);
  const list = selectTargets(upgrade, settings, stored.record, stored.fleet, placed?.clusters);
  const refusal = placed?.refusal ?? list.refusal;
  const hold = streamHold ?? placed?.hold;

  const moved = advanceAll(
    list.isRestarting ? list.targets : failDowngrade(list.targets, upgrade, stored),
    !refusal,
    stored,
  );
  const { targets, held } = queueAll(moved, list.isRestarting, otherHolder, stored);
  const absent = placed
    ? [...targets.keys()].flatMap((name) => (!placed.clusters.has(name) && stored.fleet.get(name)) || [])
    : [];
  const groups = placed?.groupsWith(absent) ?? [];
  // Unreachable and held clusters go last in their stage, since they would occupy a slot without progress.
  const rankOf = (name: string): number => {
    const cluster = stored.fleet.get(name);
    return held.has(name) ? 2 : Number(!cluster || isUnreachable(cluster));
  };
  const order = stagesOf([...targets.values()], settings, groups, rankOf);
  const succeededAt = successTimes(order, targets, list.targets, stored);
  const context = { ...stored, record: { ...stored.record, succeededAt } };
  for (const target of failedInSoak(order, targets, context)) targets.set(target.name, target);
  const stages = stagesOf([...targets.values()], settings, groups, rankOf);

  const schedule = scheduleOf(stages, targets, context);
  const mayStart = !refusal && !hold && !list.isRestarting && !isPaused(upgrade);
  const due = new Set(mayStart ? schedule.start : []);
  for (const [name, target] of targets) {
    // The wait for a cluster that another owner holds is timed only once the cluster is due to start.
    const timer = target.timer ?? { for: awaitingOthers, since: isoTime(now) };
    if (held.has(name)) targets.set(name, { ...target, timer: due.has(name) ? timer : undefined });
    else if (due.has(name)) targets.set(name, begin(target, nextPhase(target, settings) as TargetPhase, context));
  }

  const result = [...targets.values()];
  const isSettled = result.length > 0 && !refusal && (!hold || schedule.phase === "halted") && !list.isRestarting;
  const blockedSince =
    isSettled && schedule.isStuck
      ? (!isEditedSinceStatus(upgrade) && !context.record.restart && context.record.blockedSince) || isoTime(now)
      : undefined;
  // A stream waits for a blocked cluster until its next release. Any other run must come to a result.
  const givesUpAt =
    blockedSince && !settings.stream
      ? Date.parse(blockedSince) + (result.some(failedPhase) ? 0 : settings.timeouts.platform)
      : undefined;
  const isOver = schedule.isStuck
    ? now >= (givesUpAt ?? Infinity)
    : schedule.phase === "complete" || (schedule.phase === "halted" && schedule.running.length === 0);
  const timed = result.filter(({ timer }) => timer);
  const wanted = {
    works: result.flatMap((target) => worksFor(target, context)),
    edits: result.flatMap(({ name, orders }) => orders?.edits?.map((edit) => ({ ...edit, cluster: name })) ?? []),
  };
  const own = snapshot.works.filter((work) => holderOf(work) === holderName(upgrade));
  return {
    ...list,
    ...withWithdrawals(wanted, own, snapshot.installations.hosted),
    settings,
    context,
    refusal,
    hold,
    targets: result,
    record: {
      ...context.record,
      timers: timersOf(timed, upgrade, context.record),
      restart: list.isRestarting ? context.record.restart : undefined,
      blockedSince,
    },
    held,
    stages,
    schedule,
    isBlocked: blockedSince !== undefined && !isOver,
    hasEnded: isSettled && isOver,
    wakeAt: earliest(
      schedule.wakeAt,
      isOver ? undefined : givesUpAt,
      ...result.map((target) => earliest(target.wakeAt, deadlineOf(target, settings), settledAt(target, settings))),
    ),
  };
}

function contextOf(snapshot: UpgradeSnapshot): {
  context: UpgradeContext;
  otherHolder(cluster: string): string | undefined;
} {
  const { upgrade, settings, clusters, works, claims, undelivered, topologyParts, mirror, now } = snapshot;
  const byName = new Map(works.map((work) => [fullName(work.metadata), work]));
  const find = (cluster: string, phase: TargetPhase): ManifestWork | undefined =>
    byName.get(`${cluster}/${workNames[phase](cluster)}`);
  const otherHolderOf = (work: ManifestWork | undefined): string | undefined =>
    work && holderOf(work) !== holderName(upgrade) ? holderOf(work) : undefined;
  const workOf = (cluster: string, phase: TargetPhase): ManifestWork | undefined => {
    const work = find(cluster, phase);
    return otherHolderOf(work) || work?.metadata.deletionTimestamp ? undefined : work;
  };
  const fleet = new Map(clusters.flatMap((cluster) => (isLeaving(cluster) ? [] : [[cluster.metadata.name, cluster]])));
  const installationOf = indexInstallations(snapshot.installations);
  const windowOf = clusterWindows(settings, snapshot.inheritedWindow, now);
  const drivers = new Map<string, PlatformDriver | undefined>();
  const driverOf = (name: string, goal = settings.platform): PlatformDriver | undefined => {
    const cluster = fleet.get(name);
    if (!cluster || !goal) return undefined;
    const { acknowledged } = settings;
    return driverFor(goal, {
      cluster,
      installation: installationOf(cluster),
      topologyParts,
      work: workOf(name, "platform"),
      acknowledged,
      mirror,
    });
  };
  return {
    context: {
      settings,
      record: recordOf(upgrade, settings),
      fleet,
      workOf,
      isTaken: (cluster, phase) => otherHolderOf(find(cluster, phase)) !== undefined,
      driverOf: (name, version) => (version ? driverOf(name, { version }) : cached(drivers, name, driverOf)),
      windowOf: (name) => windowOf(fleet.get(name)),
      undelivered,
      now,
    },
    otherHolder: (cluster) =>
      phases.map((phase) => otherHolderOf(find(cluster, phase))).find(Boolean) ?? claims.get(cluster),
  };
}

function advanceAll(targets: readonly UpgradeTarget[], isAllowed: boolean, context: UpgradeContext): UpgradeTarget[] {
  const { settings } = context;
  const advanced = (isCanary: boolean, mayContinue: boolean, mayRetarget: boolean): UpgradeTarget[] =>
    targets.flatMap(
      (target) => (target.isCanary === isCanary && advance(target, { mayContinue, mayRetarget }, context)) || [],
    );
  const canaries = advanced(true, isAllowed, isAllowed);
  const havePassed = isAllowed && canaries.every((target) => targetStateOf(target, settings) === "succeeded");
  // With further stages or a soak, a cluster finishes its old update and then waits its turn for the new goal.
  return [...canaries, ...advanced(false, havePassed, havePassed && !settings.placement && settings.soak === 0)];
}

function queueAll(
  moved: readonly UpgradeTarget[],
  isRestarting: boolean,
  otherHolder: (cluster: string) => string | undefined,
  context: UpgradeContext,
): { targets: Map<string, UpgradeTarget>; held: Map<string, string> } {
  const held = new Map<string, string>();
  const targets = new Map<string, UpgradeTarget>();
  const isWaiting = (target: UpgradeTarget): boolean => targetStateOf(target, context.settings) === "waiting";
  for (const target of moved) {
    const holder = isWaiting(target) ? otherHolder(target.name) : undefined;
    // A result that was written during a restart could not be told from one of the run before.
    const waited = isWaiting(target) && !isRestarting ? wait(target, holder, context) : target;
    if (holder && isWaiting(waited)) held.set(target.name, holder);
    targets.set(target.name, runningPhase(waited) || held.has(target.name) ? waited : { ...waited, timer: undefined });
  }
  return { targets, held };
}

/** The record is written before the status, so a timer stays for as long as the stored status has its cluster running. */
function timersOf(
  timed: readonly UpgradeTarget[],
  upgrade: ManagedClustersUpgrade,
  { timers }: UpgradeRecord,
): Record<string, Timer> {
  const running = new Set(targetsIn(upgrade).flatMap((target) => (runningPhase(target) ? [target.name] : [])));
  return Object.fromEntries([
    ...Object.entries(timers).filter(([name]) => running.has(name)),
    ...timed.map(({ name, timer }) => [name, timer]),
  ]);
}
