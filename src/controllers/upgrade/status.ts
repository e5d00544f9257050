import { groupBy } from "../../api/collections.ts";
import { type ConditionUpdate, findCondition, timestamp, toConditions } from "../../api/conditions.ts";
import { isPaused, labels } from "../../api/keys.ts";
import type { Reason } from "../../api/reasons.ts";
import { count, firstFew } from "../../api/text.ts";
import {
  type ManagedClustersUpgrade,
  upgradeReasons as reasons,
  type UpgradedCluster,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { UpgradeDecision } from "./decide.ts";
import type { UpgradeSettings } from "./settings.ts";
import type { UpgradeSnapshot } from "./snapshot.ts";
import { canaryStage } from "./stages.ts";
import {
  deadlineOf,
  entryOf,
  failedPhase,
  isBlocked,
  nextPhase,
  phases,
  runningPhase,
  type TargetState,
  targetStateOf,
  type UpgradeTarget,
} from "./target.ts";

export type UpgradeStatus = NonNullable<ManagedClustersUpgrade["status"]>;

const ownTypes = [
  "Selected",
  "Applied",
  "InProgress",
  "Complete",
  "CanaryComplete",
  "CanaryFailed",
  "Failed",
  "Failing",
  "Conflict",
  "Paused",
  "Blocked",
  "Stream",
];

function newCondition(type: string, holds: boolean, reason: Reason, message: string): ConditionUpdate {
  return { type, status: holds ? "True" : "False", reason, message };
}

/** `overlapping` maps a cluster to another unfinished upgrade that also selects it. */
export function statusOf(
  snapshot: UpgradeSnapshot,
  decision: UpgradeDecision,
  overlapping: ReadonlyMap<string, string>,
): UpgradeStatus {
  const { upgrade, now } = snapshot;
  const { settings, stream } = decision;
  const stageOf = new Map(decision.stages.flatMap(({ name, clusters }) => clusters.map((cluster) => [cluster, name])));
  const entries = (isCanary: boolean): UpgradedCluster[] | undefined => {
    const targets = decision.targets.filter((target) => target.isCanary === isCanary);
    const withDeadline = (target: UpgradeTarget): UpgradedCluster => {
      const deadline = deadlineOf(target, settings);
      return {
        ...entryOf(target),
        failing: isFailing(target) || undefined,
        stage: settings.placement && stageOf.get(target.name),
        deadline: deadline ? timestamp(deadline) : undefined,
      };
    };
    return targets.length > 0 ? targets.map(withDeadline) : undefined;
  };
  const updates = decision.refusal
    ? [...refusalConditions(decision.refusal), newCondition("Applied", false, reasons.refused, "no cluster is started")]
    : [...progressConditions(snapshot, decision), ...blockingConditions(snapshot, decision, overlapping)];
  if (stream) updates.push(newCondition("Stream", settings.platform !== undefined, reasons.following, stream));
  return {
    release: decision.record.release,
    canaryClusters: entries(true),
    clusters: entries(false),
    conditions: withOwnConditions(upgrade, updates, now),
  };
}

/** The status for an invalid spec. The clusters' states are kept, and so is Applied, whose generation they belong to. */
export function refusedStatus(upgrade: ManagedClustersUpgrade, why: string, now: number): UpgradeStatus {
  const applied = findCondition(upgrade.status?.conditions, "Applied");
  return {
    ...upgrade.status,
    conditions: [...withOwnConditions(upgrade, refusalConditions(why), now), ...(applied ? [applied] : [])],
  };
}

function withOwnConditions(
  { metadata, status }: ManagedClustersUpgrade,
  updates: ConditionUpdate[],
  now: number,
): NonNullable<UpgradeStatus["conditions"]> {
  const others = (status?.conditions ?? []).filter(({ type }) => !ownTypes.includes(type));
  return [...toConditions(updates, status?.conditions, metadata.generation, now), ...others];
}

function refusalConditions(why: string): ConditionUpdate[] {
  return [
    newCondition("Selected", false, reasons.notSelected, why),
    newCondition("InProgress", false, reasons.refused, why),
    newCondition("Complete", false, reasons.refused, why),
    newCondition("Failed", true, reasons.refused, why),
  ];
}

function progressConditions({ undelivered }: UpgradeSnapshot, decision: UpgradeDecision): ConditionUpdate[] {
  const { settings, targets, missing, hasEnded, hold, schedule } = decision;
  const blocked = targets.filter(isBlocked);
  const canaries = targets.filter(({ isCanary }) => isCanary);
  const failed = targets.filter(failedPhase);
  const failedCanaries = canaries.filter(failedPhase);
  const exists = targets.length > 0;
  const unknown = missing.length > 0 ? `; this hub does not have ${firstFew(missing, 3, ", ")}` : "";
  const selection =
    (!exists && hold) || `ManagedClusters upgrade selected ${count(targets.length, "cluster")}${unknown}`;
  const unwritten = firstFew([...undelivered].map(([cluster, why]) => `${cluster}: ${why}`));
  const hasBegun = targets.some((target) => phases.some((phase) => target[phase].state !== "NotStart"));
  const applied = unwritten || (hasBegun ? "ManagedClusters upgrade applied" : "no cluster has started");
  const progress = exists ? tally(targets, settings) : "no cluster is selected";
  const failures = explain(targets.filter(isFailing));
  const haveSucceeded = (some: readonly UpgradeTarget[]): boolean =>
    some.every((target) => targetStateOf(target, settings) === "succeeded");
  const stop = schedule.phase === "halted" ? `${whyHalted(decision)}, so no further cluster starts; ` : "";
  const detail = [progress, !hasEnded && whyWaiting(decision), failures].filter(Boolean).join("; ");
  const stillBlocked = `${count(blocked.length, "cluster")} blocked: ${explain(blocked)}`;

  return [
    newCondition("Selected", exists, exists ? reasons.selected : reasons.notSelected, selection),
    newCondition("Applied", hasBegun && !unwritten, reasons.applied, applied),
    newCondition("InProgress", exists && !hasEnded && !decision.isBlocked, reasons.complete, detail),
    newCondition("Complete", hasEnded && haveSucceeded(targets), reasons.complete, progress),
    canaries.length > 0 &&
      newCondition("CanaryComplete", haveSucceeded(canaries), reasons.canaryComplete, tally(canaries, settings)),
    failedCanaries.length > 0 && newCondition("CanaryFailed", true, reasons.canaryFailed, explain(failedCanaries)),
    failed.length > 0 &&
      newCondition(
        "Failed",
        true,
        reasons.failed,
        `${stop}${count(failed.length, "cluster")} failed: ${explain(failed)}`,
      ),
    failed.length === 0 &&
      blocked.length > 0 &&
      hasEnded &&
      newCondition("Failed", true, reasons.blocked, stillBlocked),
    failures !== "" && newCondition("Failing", true, "UpgradeFailing", failures),
    blocked.length > 0 && newCondition("Blocked", true, reasons.blocked, stillBlocked),
  ].filter((each) => each !== false);
}

function isFailing(target: UpgradeTarget): boolean {
  const phase = runningPhase(target);
  return phase !== undefined && target[phase].isFailing === true;
}

function whyHalted({ schedule: { stage, failed } }: UpgradeDecision): string {
  if (stage?.name === canaryStage) return "a canary failed";
  const isOverBudget =
    (stage?.clusters.filter((name) => failed.includes(name)).length ?? 0) > (stage?.toleratedFailures ?? 0);
  return isOverBudget ? "the failure budget is spent" : `no cluster of ${stage?.name} succeeded`;
}

function whyWaiting({ hold, schedule, context, targets, settings }: UpgradeDecision): string | undefined {
  const { phase, stage, wakeAt, running } = schedule;
  if (hold) return hold;
  if (phase === "soaking" && wakeAt) return `${stage?.name} soaks until ${timestamp(wakeAt)}`;
  if (phase !== "progressing" || running.length > 0) return undefined;
  const waiting = new Set(
    targets
      .filter((target) => nextPhase(target, settings) && !isBlocked(target) && !failedPhase(target))
      .map(({ name }) => name),
  );
  const [first] = (stage?.clusters ?? [])
    .filter((name) => waiting.has(name))
    .map((name) => ({ name, window: context.windowOf(name) }))
    .filter(({ window }) => !window.isOpen && window.until)
    .sort((a, b) => (a.window.until ?? 0) - (b.window.until ?? 0));
  return first && `${first.name}: ${first.window.message}`;
}

function blockingConditions(
  { upgrade }: UpgradeSnapshot,
  { settings, targets, held, hasEnded }: UpgradeDecision,
  overlapping: ReadonlyMap<string, string>,
): ConditionUpdate[] {
  if (hasEnded) return [];
  const contested = targets.filter((target) => ["waiting", "running"].includes(targetStateOf(target, settings)));
  const conflicts = [
    ...[...held].map(([name, holder]) => `${name} is being upgraded by ${holder}`),
    ...contested.flatMap(({ name }) =>
      overlapping.has(name) && !held.has(name) ? [`${name} is also wanted by ${overlapping.get(name)}`] : [],
    ),
  ];
  return [
    conflicts.length > 0 && newCondition("Conflict", true, reasons.conflict, firstFew(conflicts)),
    isPaused(upgrade) &&
      newCondition("Paused", true, reasons.paused, `no cluster starts while the label ${labels.pause} is true`),
  ].filter((each) => each !== false);
}

function tally(targets: readonly UpgradeTarget[], settings: UpgradeSettings): string {
  const groups = groupBy(targets, (target) => (isBlocked(target) ? "blocked" : targetStateOf(target, settings)));
  const amount = (targetState: TargetState | "blocked"): number => groups.get(targetState)?.length ?? 0;
  const running = firstFew(
    (groups.get("running") ?? []).map(({ name }) => name),
    3,
    ", ",
  );
  return [
    `${amount("succeeded")} of ${count(targets.length, "cluster")} upgraded`,
    running && `${amount("running")} in progress (${running})`,
    amount("failed") && `${amount("failed")} failed`,
    amount("blocked") && `${amount("blocked")} blocked`,
    amount("waiting") && `${amount("waiting")} not started`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** The message of the phase that a cluster has failed in, is in, or is blocked at. */
export function messageFor(target: UpgradeTarget): string | undefined {
  const phase = failedPhase(target) ?? runningPhase(target) ?? (target.operators.isBlocked ? "operators" : "platform");
  return target[phase].message;
}

function explain(targets: readonly UpgradeTarget[]): string {
  return firstFew(targets.map((target) => `${target.name}: ${messageFor(target)}`));
}
