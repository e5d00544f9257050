import { formatDuration } from "../../api/duration.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { truncate } from "../../api/text.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { factsIn } from "../../clusterversion/facts.ts";
import { judgeVersion } from "../../clusterversion/progress.ts";
import { requestIn, type VersionRequest, versionWork } from "../../clusterversion/request.ts";
import {
  deadlineOf,
  type Member,
  nextPhase,
  notStarted,
  type Phase,
  type PhaseStatus,
  runningPhase,
} from "./member.ts";
import { judgeOperators } from "./operators/judge.ts";
import { operatorsWork } from "./operators/work.ts";
import type { UpgradeRecord } from "./record.ts";
import { isUnreachable } from "./selection.ts";
import type { OperatorChoice, Settings } from "./settings.ts";

/** How one cluster moves through its phases. */

export interface Surroundings {
  readonly settings: Settings;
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

export function begin(member: Member, phase: Phase, { record, now }: Surroundings): Member {
  const timer = { for: record[phase].digest, since: new Date(now).toISOString() };
  return { ...member, timer, [phase]: { state: "Initialized", message: "waiting for the cluster's agent" } };
}

export function end(member: Member, phase: Phase, status: PhaseStatus): Member {
  return { ...member, timer: undefined, [phase]: status };
}

/** `isCleared` says that the cluster may be asked for something new. Undefined means that it leaves the run. */
export function advance(stored: Member, isCleared: boolean, around: Surroundings): Member | undefined {
  const { settings, record, fleet } = around;
  const phase = runningPhase(stored);
  if (!phase) return stored;
  const { name } = stored;
  const isDismissed = stored.timer?.isDismissed ?? false;
  const isCurrent = stored.timer?.for === record[phase].digest;
  const isForThisSpec = settings[phase] !== undefined && !isDismissed && (isCurrent || isCleared);
  const giveUpSlot = (): Member | undefined => (isDismissed ? undefined : end(stored, phase, notStarted));

  if (!isForThisSpec) return (phase === "platform" && outwait(stored, around)) || giveUpSlot();
  if (!fleet.has(name)) return end(stored, phase, { state: "Failed", message: "the cluster was removed from the hub" });
  if (around.isTaken(name, phase)) return giveUpSlot();

  const member = isCurrent ? stored : begin(stored, phase, around);
  const judged = phase === "platform" ? followPlatform(member, around) : followOperators(member, around);
  const next = nextPhase(judged, settings);
  // The slot is kept from one phase to the next.
  return judged[phase].state === "Completed" && next && isCleared ? begin(judged, next, around) : judged;
}

/** An update cannot be called back, so one that the spec no longer asks of this cluster keeps its slot while it lasts. */
function outwait(member: Member, around: Surroundings): Member | undefined {
  const work = around.workOf(member.name, "platform");
  if (!work || !around.fleet.has(member.name)) return undefined;
  const request = requestIn(work);
  const progress = judgeVersion(request, work);
  const timer = member.timer ?? { for: "earlier", since: new Date(around.now).toISOString() };
  if (progress.state === "Completed" || isOverdue({ ...member, timer }, around)) return undefined;
  const message = truncate(`finishing the earlier update to ${request.version}: ${progress.message}`, longestMessage);
  return { ...member, timer, platform: { ...progress, message } };
}

function followPlatform(member: Member, around: Surroundings): Member {
  const work = around.workOf(member.name, "platform");
  const clusterID = member.clusterID || factsIn(work)?.clusterID || "";
  return conclude(
    { ...member, clusterID },
    "platform",
    judgeVersion(around.settings.platform as VersionRequest, work),
    around,
  );
}

function followOperators(member: Member, around: Surroundings): Member {
  const { settings, now } = around;
  const { progress } = judgeOperators(settings.operators as OperatorChoice, around.workOf(member.name, "operators"));
  const cluster = around.fleet.get(member.name);
  // Nothing is heard of a further hop from a cluster that is out of touch.
  const isQuiet = progress.state === "Completed" && cluster !== undefined && !isUnreachable(cluster);
  const quietSince = isQuiet ? (member.timer?.quietSince ?? new Date(now).toISOString()) : undefined;
  const timed = { ...member, timer: member.timer && { ...member.timer, quietSince } };
  // Between two hops an operator looks finished.
  const hasSettled = isQuiet && (now >= (settledAt(timed, settings) ?? now) || isOverdue(timed, around));
  const isSettling = progress.state === "Completed" && !hasSettled;
  const settling = { state: "Partial", message: `${progress.message}; watching for further upgrades` } as const;
  return conclude(timed, "operators", isSettling ? settling : progress, around);
}

export function settledAt({ timer }: Member, { settle }: Settings): number | undefined {
  return timer?.quietSince ? Date.parse(timer.quietSince) + settle : undefined;
}

function conclude(member: Member, phase: Phase, progress: PhaseStatus, around: Surroundings): Member {
  const reported = { ...progress, message: truncate(progress.message ?? "", longestMessage) };
  if (progress.state === "Completed" || progress.state === "Failed") return end(member, phase, reported);

  const cluster = around.fleet.get(member.name);
  const obstacle =
    around.undelivered.get(member.name) ??
    (cluster && isUnreachable(cluster) ? `the cluster is unreachable; ${reported.message}` : undefined);
  const status = obstacle ? { ...reported, message: truncate(obstacle, longestMessage), isTroubled: true } : reported;
  if (isOverdue(member, around)) {
    const message = `timed out after ${formatDuration(around.settings.timeouts[phase])}: ${status.message}`;
    return end(member, phase, { ...status, state: "Failed", message });
  }
  // A work that is made anew knows less than we did.
  return { ...member, [phase]: member[phase].state === "Partial" ? { ...status, state: "Partial" } : status };
}

export function isOverdue(member: Member, { settings, now }: Surroundings): boolean {
  return now >= (deadlineOf(member, settings) ?? Infinity);
}

/** The works that a cluster is to have now. */
export function worksFor(member: Member, { settings, record, workOf }: Surroundings): ManifestWork[] {
  const phase = runningPhase(member);
  if (!phase) return [];
  const { name, timer } = member;
  const isCurrent = phase === "platform" && timer?.for === record.platform.digest && !timer.isDismissed;
  // The platform's work stays through the operators' phase, as others take it to mean that the cluster is busy.
  const present = workOf(name, "platform");
  const request = isCurrent ? settings.platform : present && requestIn(present);
  const operators = phase === "operators" && settings.operators;
  return [
    ...(request ? [versionWork(name, request)] : []),
    ...(operators ? [operatorsWork(name, judgeOperators(operators, workOf(name, "operators")).needs)] : []),
  ];
}
