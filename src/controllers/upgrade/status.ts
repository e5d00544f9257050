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
import type { UpgradeDecision, UpgradeSnapshot } from "./decide.ts";
import type { UpgradeSettings } from "./settings.ts";
import {
  deadlineOf,
  entryOf,
  failedPhase,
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
  "Conflict",
  "Paused",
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
  const { upgrade, settings, now } = snapshot;
  const entries = (isCanary: boolean): UpgradedCluster[] | undefined => {
    const targets = decision.targets.filter((target) => target.isCanary === isCanary);
    const withDeadline = (target: UpgradeTarget): UpgradedCluster => {
      const deadline = deadlineOf(target, settings);
      return { ...entryOf(target), deadline: deadline ? timestamp(deadline) : undefined };
    };
    return targets.length > 0 ? targets.map(withDeadline) : undefined;
  };
  const updates = decision.refusal
    ? [...refusalConditions(decision.refusal), newCondition("Applied", false, reasons.refused, "no cluster is started")]
    : [...progressConditions(snapshot, decision), ...blockingConditions(snapshot, decision, overlapping)];
  return {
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

function progressConditions(
  { settings, undelivered }: UpgradeSnapshot,
  { targets, missing, hasEnded }: UpgradeDecision,
): ConditionUpdate[] {
  const canaries = targets.filter(({ isCanary }) => isCanary);
  const failed = targets.filter(failedPhase);
  const failedCanaries = canaries.filter(failedPhase);
  const exists = targets.length > 0;
  const unknown = missing.length > 0 ? `; this hub does not have ${firstFew(missing, 3, ", ")}` : "";
  const selection = `ManagedClusters upgrade selected ${count(targets.length, "cluster")}${unknown}`;
  const unwritten = firstFew([...undelivered].map(([cluster, why]) => `${cluster}: ${why}`));
  const hasBegun = targets.some((target) => phases.some((phase) => target[phase].state !== "NotStart"));
  const applied = unwritten || (hasBegun ? "ManagedClusters upgrade applied" : "no cluster has started");
  const progress = exists ? tally(targets, settings) : "no cluster is selected";
  const failures = explain(
    targets.filter((target) => target[runningPhase(target) ?? "platform"].isFailing && runningPhase(target)),
  );
  const haveSucceeded = (some: readonly UpgradeTarget[]): boolean =>
    some.every((target) => targetStateOf(target, settings) === "succeeded");
  const stop = failedCanaries.length > 0 ? "a canary failed, so no further cluster starts; " : "";

  return [
    newCondition("Selected", exists, exists ? reasons.selected : reasons.notSelected, selection),
    newCondition("Applied", hasBegun && !unwritten, reasons.applied, applied),
    newCondition("InProgress", exists && !hasEnded, reasons.complete, failures ? `${progress}; ${failures}` : progress),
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
  ].filter((each) => each !== false);
}

function blockingConditions(
  { upgrade, settings }: UpgradeSnapshot,
  { targets, held, hasEnded }: UpgradeDecision,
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
  const groups = groupBy(targets, (target) => targetStateOf(target, settings));
  const amount = (targetState: TargetState): number => groups.get(targetState)?.length ?? 0;
  const running = firstFew(
    (groups.get("running") ?? []).map(({ name }) => name),
    3,
    ", ",
  );
  return [
    `${amount("succeeded")} of ${count(targets.length, "cluster")} upgraded`,
    running && `${amount("running")} in progress (${running})`,
    amount("failed") && `${amount("failed")} failed`,
    amount("waiting") && `${amount("waiting")} not started`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function explain(targets: readonly UpgradeTarget[]): string {
  return firstFew(
    targets.map(
      (target) => `${target.name}: ${target[failedPhase(target) ?? runningPhase(target) ?? "platform"].message}`,
    ),
  );
}
