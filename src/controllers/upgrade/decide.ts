import semver from "semver";
import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { versionWorkName } from "../../clusterversion/request.ts";
import { holderOf } from "../../clusterversion/works.ts";
import { earliest } from "../../kube/control-loop.ts";
import { nextStep, type Stage } from "../../rollout/next-step.ts";
import { advance, begin, end, isOverdue, type Surroundings, settledAt, worksFor } from "./advance.ts";
import {
  deadlineOf,
  type Member,
  membersIn,
  nextPhase,
  type Phase,
  phases,
  runningPhase,
  standingOf,
} from "./member.ts";
import { operatorsWorkName } from "./operators/work.ts";
import { awaitingOthers, recordOf, type Timer, type UpgradeRecord } from "./record.ts";
import { type Roster, rosterOf } from "./roster.ts";
import { isLeaving, isUnreachable, knownVersionOf } from "./selection.ts";
import type { Settings } from "./settings.ts";

export interface Snapshot {
  readonly upgrade: ManagedClustersUpgrade;
  readonly settings: Settings;
  readonly clusters: readonly ManagedCluster[];
  /** Everyone's works that upgrade a cluster. */
  readonly works: readonly ManifestWork[];
  /** Clusters that another upgrade has started, though its works may not show yet, with that upgrade. */
  readonly claims: ReadonlyMap<string, string>;
  readonly undelivered: ReadonlyMap<string, string>;
  readonly now: number;
}

export interface Decision extends Roster {
  readonly record: UpgradeRecord;
  readonly works: readonly ManifestWork[];
  /** Waiting clusters that someone else is upgrading, with who. */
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

/** One pass over a run. It depends on nothing but what is stored, so a restart changes nothing. */
export function decide(snapshot: Snapshot): Decision {
  const { upgrade, settings, now } = snapshot;
  const { around, otherHolder } = survey(snapshot);
  const roster = rosterOf(upgrade, settings, around.record, around.fleet);

  const advanced = (isCanary: boolean, isCleared: boolean): Member[] =>
    roster.members.flatMap((member) => (member.isCanary === isCanary && advance(member, isCleared, around)) || []);
  const canaries = advanced(true, !roster.refusal);
  const haveCanariesPassed =
    !roster.refusal && canaries.every((member) => standingOf(member, settings) === "succeeded");
  const moved = [...canaries, ...advanced(false, haveCanariesPassed)];

  const held = new Map<string, string>();
  const members = new Map<string, Member>();
  for (const member of moved) {
    const isWaiting = standingOf(member, settings) === "waiting";
    const holder = isWaiting ? otherHolder(member.name) : undefined;
    const waited = isWaiting ? wait(member, holder, around) : member;
    if (holder && standingOf(waited, settings) === "waiting") held.set(member.name, holder);
    members.set(member.name, runningPhase(waited) || held.has(member.name) ? waited : { ...waited, timer: undefined });
  }

  const stages = stagesOf([...members.values()], held, around);
  const standing = (name: string) => ({ state: standingOf(members.get(name) as Member, settings), at: 0 });
  const step = nextStep(stages, standing, { concurrency: settings.maxConcurrency, soak: 0 }, now);
  const due = new Set(roster.refusal || isPaused(upgrade) ? [] : step.start);
  for (const [name, member] of members) {
    // The wait for another's cluster is timed only while it is that cluster's turn.
    const timer = member.timer ?? { for: awaitingOthers, since: new Date(now).toISOString() };
    if (held.has(name)) members.set(name, { ...member, timer: due.has(name) ? timer : undefined });
    else if (due.has(name)) members.set(name, begin(member, nextPhase(member, settings) as Phase, around));
  }

  const result = [...members.values()];
  const timed = result.filter(({ timer }) => timer);
  const isOver = step.phase === "complete" || (step.phase === "halted" && step.running.length === 0);
  return {
    ...roster,
    members: result,
    record: { ...around.record, timers: timersOf(timed, upgrade, around.record) },
    works: result.flatMap((member) => worksFor(member, around)),
    held,
    order: stages.flatMap(({ clusters }) => clusters),
    hasEnded: isOver && result.length > 0 && !roster.refusal,
    wakeAt: earliest(...timed.map((member) => earliest(deadlineOf(member, settings), settledAt(member, settings)))),
  };
}

function survey({ upgrade, settings, clusters, works, claims, undelivered, now }: Snapshot): {
  around: Surroundings;
  otherHolder(cluster: string): string | undefined;
} {
  const byName = new Map(works.map((work) => [fullName(work.metadata), work]));
  const find = (cluster: string, phase: Phase): ManifestWork | undefined =>
    byName.get(`${cluster}/${workNames[phase](cluster)}`);
  const otherHolderOf = (work: ManifestWork | undefined): string | undefined =>
    work && holderOf(work) !== holderName(upgrade) ? holderOf(work) : undefined;
  return {
    around: {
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

function wait(member: Member, holder: string | undefined, around: Surroundings): Member {
  const phase = nextPhase(member, around.settings) as Phase;
  const cluster = around.fleet.get(member.name);
  if (!cluster) return end(member, phase, { state: "Failed", message: "the cluster was removed from the hub" });
  const downgrade = phase === "platform" && refuseDowngrade(cluster, around.settings);
  if (downgrade) return end(member, phase, { state: "Failed", message: downgrade });
  const timer = holder && member.timer?.for === awaitingOthers ? member.timer : undefined;
  const message = holder && `the cluster is being upgraded by ${holder}`;
  const waiting = { ...member, timer, [phase]: { state: "NotStart", message } };
  return isOverdue(waiting, around)
    ? end(member, phase, { state: "Failed", message: `timed out: ${message}` })
    : waiting;
}

/** An old upgrade runs again when a hub is rebuilt from Git, and a cluster takes any version that is in its history. */
function refuseDowngrade(cluster: ManagedCluster, { platform }: Settings): string | undefined {
  const known = knownVersionOf(cluster);
  if (!known || !platform?.version || platform.image) return undefined;
  if (!semver.valid(known) || semver.lte(known, platform.version)) return undefined;
  return `the cluster is at ${known}, so it was not asked; to go back to ${platform.version}, set spec.clusterVersion.image`;
}

/** Within a stage, clusters that could only sit in their slot go last. */
function stagesOf(members: readonly Member[], held: ReadonlyMap<string, string>, { fleet }: Surroundings): Stage[] {
  const rankOf = (name: string): number => {
    const cluster = fleet.get(name);
    return held.has(name) ? 2 : Number(!cluster || isUnreachable(cluster));
  };
  const clusters = (isCanary: boolean): string[] =>
    members
      .flatMap((member) => (member.isCanary === isCanary ? [member.name] : []))
      .sort((a, b) => rankOf(a) - rankOf(b));
  return [
    { name: "canaries", clusters: clusters(true), toleratedFailures: 0 },
    { name: "others", clusters: clusters(false), toleratedFailures: Infinity },
  ];
}

/** The record is written before the status, so a timer stays for as long as the stored status has its cluster running. */
function timersOf(
  timed: readonly Member[],
  upgrade: ManagedClustersUpgrade,
  { timers }: UpgradeRecord,
): Record<string, Timer> {
  const running = new Set(membersIn(upgrade).flatMap((member) => (runningPhase(member) ? [member.name] : [])));
  return Object.fromEntries([
    ...Object.entries(timers).filter(([name]) => running.has(name)),
    ...timed.map(({ name, timer }) => [name, timer]),
  ]);
}
