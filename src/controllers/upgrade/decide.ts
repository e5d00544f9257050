import semver from "semver";
import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { hasEnded } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { versionWorkName } from "../../clusterversion/request.ts";
import { holderOf } from "../../clusterversion/works.ts";
import { earliest } from "../../kube/control-loop.ts";
import { nextStep, type Stage } from "../../rollout/next-step.ts";
import { advance, begin, end, isOverdue, settledAt, type UpgradeContext, worksFor } from "./advance.ts";
import { operatorsWorkName } from "./operators/work.ts";
import { awaitingOthers, recordOf, type Timer, type UpgradeRecord } from "./record.ts";
import { isLeaving, isUnreachable, knownVersionOf } from "./selection.ts";
import type { UpgradeSettings } from "./settings.ts";
import {
  deadlineOf,
  failedPhase,
  nextPhase,
  type Phase,
  phases,
  runningPhase,
  targetStateOf,
  targetsIn,
  type UpgradeTarget,
} from "./target.ts";
import { selectTargets, type TargetList } from "./target-list.ts";

export interface UpgradeSnapshot {
  readonly upgrade: ManagedClustersUpgrade;
  readonly settings: UpgradeSettings;
  readonly clusters: readonly ManagedCluster[];
  /** Everyone's works that upgrade a cluster. */
  readonly works: readonly ManifestWork[];
  /** By cluster, the other upgrade that has started on it. Its works may not be in the cache yet. */
  readonly claims: ReadonlyMap<string, string>;
  readonly undelivered: ReadonlyMap<string, string>;
  readonly now: number;
}

export interface UpgradeDecision extends TargetList {
  readonly record: UpgradeRecord;
  readonly works: readonly ManifestWork[];
  /** By waiting cluster, the other owner that is upgrading it. */
  readonly held: ReadonlyMap<string, string>;
  /** The order in which clusters start. */
  readonly order: readonly string[];
  readonly hasEnded: boolean;
  readonly wakeAt: number | undefined;
}

const workNames = { platform: versionWorkName, operators: operatorsWorkName };

export function holderName({ kind, metadata }: ManagedClustersUpgrade): string {
  return `${kind} ${fullName(metadata)}`;
}

/** Decides an upgrade's next step. It depends only on stored state, so a restart changes nothing. */
export function decide(snapshot: UpgradeSnapshot): UpgradeDecision {
  const { upgrade, settings, now } = snapshot;
  const { context, otherHolder } = contextOf(snapshot);
  const targetList = selectTargets(upgrade, settings, context.record, context.fleet);

  const advanced = (isCanary: boolean, mayStart: boolean): UpgradeTarget[] =>
    targetList.targets.flatMap((target) => (target.isCanary === isCanary && advance(target, mayStart, context)) || []);
  const canaries = advanced(true, !targetList.refusal);
  const haveCanariesPassed =
    !targetList.refusal && canaries.every((target) => targetStateOf(target, settings) === "succeeded");
  const moved = [...canaries, ...advanced(false, haveCanariesPassed)];

  const held = new Map<string, string>();
  const targets = new Map<string, UpgradeTarget>();
  for (const target of moved) {
    const isWaiting = targetStateOf(target, settings) === "waiting";
    const holder = isWaiting ? otherHolder(target.name) : undefined;
    const waited = isWaiting ? wait(target, holder, context) : target;
    if (holder && targetStateOf(waited, settings) === "waiting") held.set(target.name, holder);
    targets.set(target.name, runningPhase(waited) || held.has(target.name) ? waited : { ...waited, timer: undefined });
  }

  const stages = stagesOf([...targets.values()], held, context);
  const targetState = (name: string) => ({ state: targetStateOf(targets.get(name) as UpgradeTarget, settings), at: 0 });
  const step = nextStep(stages, targetState, { concurrency: settings.maxConcurrency, soak: 0 }, now);
  const due = new Set(targetList.refusal || isPaused(upgrade) ? [] : step.start);
  for (const [name, target] of targets) {
    // The wait for a cluster that another owner holds is timed only once the cluster is due to start.
    const timer = target.timer ?? { for: awaitingOthers, since: new Date(now).toISOString() };
    if (held.has(name)) targets.set(name, { ...target, timer: due.has(name) ? timer : undefined });
    else if (due.has(name)) targets.set(name, begin(target, nextPhase(target, settings) as Phase, context));
  }

  const result = [...targets.values()];
  const timed = result.filter(({ timer }) => timer);
  const isOver = step.phase === "complete" || (step.phase === "halted" && step.running.length === 0);
  return {
    ...targetList,
    targets: result,
    record: { ...context.record, timers: timersOf(timed, upgrade, context.record) },
    works: result.flatMap((target) => worksFor(target, context)),
    held,
    order: stages.flatMap(({ clusters }) => clusters),
    hasEnded: isOver && result.length > 0 && !targetList.refusal,
    wakeAt: earliest(...timed.map((target) => earliest(deadlineOf(target, settings), settledAt(target, settings)))),
  };
}

function contextOf({ upgrade, settings, clusters, works, claims, undelivered, now }: UpgradeSnapshot): {
  context: UpgradeContext;
  otherHolder(cluster: string): string | undefined;
} {
  const byName = new Map(works.map((work) => [fullName(work.metadata), work]));
  const find = (cluster: string, phase: Phase): ManifestWork | undefined =>
    byName.get(`${cluster}/${workNames[phase](cluster)}`);
  const otherHolderOf = (work: ManifestWork | undefined): string | undefined =>
    work && holderOf(work) !== holderName(upgrade) ? holderOf(work) : undefined;
  return {
    context: {
      settings,
      record: recordOf(upgrade, settings),
      fleet: new Map(clusters.flatMap((cluster) => (isLeaving(cluster) ? [] : [[cluster.metadata.name, cluster]]))),
      workOf(cluster, phase) {
        const work = find(cluster, phase);
        return otherHolderOf(work) || work?.metadata.deletionTimestamp ? undefined : work;
      },
      isTaken: (cluster, phase) => otherHolderOf(find(cluster, phase)) !== undefined,
      undelivered,
      now,
    },
    otherHolder: (cluster) =>
      phases.map((phase) => otherHolderOf(find(cluster, phase))).find(Boolean) ?? claims.get(cluster),
  };
}

function wait(target: UpgradeTarget, holder: string | undefined, context: UpgradeContext): UpgradeTarget {
  const phase = nextPhase(target, context.settings) as Phase;
  const cluster = context.fleet.get(target.name);
  if (!cluster) return end(target, phase, { state: "Failed", message: "the cluster was removed from the hub" });
  const downgrade = phase === "platform" && refuseDowngrade(cluster, context.settings);
  if (downgrade) return end(target, phase, { state: "Failed", message: downgrade });
  const timer = holder && target.timer?.for === awaitingOthers ? target.timer : undefined;
  const message = holder && `the cluster is being upgraded by ${holder}`;
  const waiting = { ...target, timer, [phase]: { state: "NotStart", message } };
  return isOverdue(waiting, context)
    ? end(target, phase, { state: "Failed", message: `timed out: ${message}` })
    : waiting;
}

/** An old upgrade runs again when a hub is rebuilt from Git, and a cluster takes any version that is in its history. */
function refuseDowngrade(cluster: ManagedCluster, { platform }: UpgradeSettings): string | undefined {
  const known = knownVersionOf(cluster);
  if (!known || !platform?.version || platform.image) return undefined;
  if (!semver.valid(known) || semver.lte(known, platform.version)) return undefined;
  return `the cluster is at ${known}, so it was not asked; to go back to ${platform.version}, set spec.clusterVersion.image`;
}

/** Within a stage, unreachable and held clusters go last, since they would occupy a slot without progress. */
function stagesOf(
  targets: readonly UpgradeTarget[],
  held: ReadonlyMap<string, string>,
  { fleet }: UpgradeContext,
): Stage[] {
  const rankOf = (name: string): number => {
    const cluster = fleet.get(name);
    return held.has(name) ? 2 : Number(!cluster || isUnreachable(cluster));
  };
  const clusters = (isCanary: boolean): string[] =>
    targets
      .flatMap((target) => (target.isCanary === isCanary ? [target.name] : []))
      .sort((a, b) => rankOf(a) - rankOf(b));
  return [
    { name: "canaries", clusters: clusters(true), toleratedFailures: 0 },
    { name: "others", clusters: clusters(false), toleratedFailures: Infinity },
  ];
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

/** By cluster, another upgrade that selects it and has yet to finish it. */
export function overlappingUpgrades(
  upgrade: ManagedClustersUpgrade,
  all: readonly ManagedClustersUpgrade[],
): Map<string, string> {
  const others = all.filter((other) => holderName(other) !== holderName(upgrade) && !hasEnded(other));
  return new Map(
    others.flatMap((other) => {
      const { approveAllUpgrades, include } = other.spec?.ocpOperators ?? {};
      const lastPhase = approveAllUpgrades || include?.length ? "operators" : "platform";
      const isOpen = (target: UpgradeTarget): boolean =>
        !failedPhase(target) && target[lastPhase].state !== "Completed";
      return targetsIn(other).flatMap((target) => (isOpen(target) ? [[target.name, holderName(other)] as const] : []));
    }),
  );
}
