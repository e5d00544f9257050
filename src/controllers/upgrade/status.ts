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
import type { Decision, Snapshot } from "./decide.ts";
import {
  deadlineOf,
  entryOf,
  failedPhase,
  type Member,
  phases,
  runningPhase,
  type Standing,
  standingOf,
} from "./member.ts";
import type { Settings } from "./settings.ts";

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

function finding(type: string, holds: boolean, reason: Reason, message: string): ConditionUpdate {
  return { type, status: holds ? "True" : "False", reason, message };
}

/** `rivals` are clusters that another unfinished upgrade selects too, with that upgrade. */
export function statusOf(snapshot: Snapshot, decision: Decision, rivals: ReadonlyMap<string, string>): UpgradeStatus {
  const { upgrade, settings, now } = snapshot;
  const entries = (isCanary: boolean): UpgradedCluster[] | undefined => {
    const members = decision.members.filter((member) => member.isCanary === isCanary);
    const withDeadline = (member: Member): UpgradedCluster => {
      const deadline = deadlineOf(member, settings);
      return { ...entryOf(member), deadline: deadline ? timestamp(deadline) : undefined };
    };
    return members.length > 0 ? members.map(withDeadline) : undefined;
  };
  const findings = decision.refusal
    ? [...refusalFindings(decision.refusal), finding("Applied", false, reasons.refused, "no cluster is started")]
    : [...progressFindings(snapshot, decision), ...obstacleFindings(snapshot, decision, rivals)];
  return { canaryClusters: entries(true), clusters: entries(false), conditions: stamp(upgrade, findings, now) };
}

/** For a spec that cannot be read. The clusters' states stay as they are, and so does Applied, which dates them. */
export function refusedStatus(upgrade: ManagedClustersUpgrade, why: string, now: number): UpgradeStatus {
  const applied = findCondition(upgrade.status?.conditions, "Applied");
  return {
    ...upgrade.status,
    conditions: [...stamp(upgrade, refusalFindings(why), now), ...(applied ? [applied] : [])],
  };
}

function stamp(
  { metadata, status }: ManagedClustersUpgrade,
  findings: ConditionUpdate[],
  now: number,
): NonNullable<UpgradeStatus["conditions"]> {
  const others = (status?.conditions ?? []).filter(({ type }) => !ownTypes.includes(type));
  return [...toConditions(findings, status?.conditions, metadata.generation, now), ...others];
}

function refusalFindings(why: string): ConditionUpdate[] {
  return [
    finding("Selected", false, reasons.notSelected, why),
    finding("InProgress", false, reasons.refused, why),
    finding("Complete", false, reasons.refused, why),
    finding("Failed", true, reasons.refused, why),
  ];
}

function progressFindings(
  { settings, undelivered }: Snapshot,
  { members, missing, hasEnded }: Decision,
): ConditionUpdate[] {
  const canaries = members.filter(({ isCanary }) => isCanary);
  const failed = members.filter(failedPhase);
  const failedCanaries = canaries.filter(failedPhase);
  const exists = members.length > 0;
  const unknown = missing.length > 0 ? `; this hub does not have ${firstFew(missing, 3, ", ")}` : "";
  const selection = `ManagedClusters upgrade selected ${count(members.length, "cluster")}${unknown}`;
  const unwritten = firstFew([...undelivered].map(([cluster, why]) => `${cluster}: ${why}`));
  const hasBegun = members.some((member) => phases.some((phase) => member[phase].state !== "NotStart"));
  const applied = unwritten || (hasBegun ? "ManagedClusters upgrade applied" : "no cluster has started");
  const progress = exists ? tally(members, settings) : "no cluster is selected";
  const troubles = explain(
    members.filter((member) => member[runningPhase(member) ?? "platform"].isTroubled && runningPhase(member)),
  );
  const haveSucceeded = (some: readonly Member[]): boolean =>
    some.every((member) => standingOf(member, settings) === "succeeded");
  const stop = failedCanaries.length > 0 ? "a canary failed, so no further cluster starts; " : "";

  return [
    finding("Selected", exists, exists ? reasons.selected : reasons.notSelected, selection),
    finding("Applied", hasBegun && !unwritten, reasons.applied, applied),
    finding("InProgress", exists && !hasEnded, reasons.complete, troubles ? `${progress}; ${troubles}` : progress),
    finding("Complete", hasEnded && haveSucceeded(members), reasons.complete, progress),
    canaries.length > 0 &&
      finding("CanaryComplete", haveSucceeded(canaries), reasons.canaryComplete, tally(canaries, settings)),
    failedCanaries.length > 0 && finding("CanaryFailed", true, reasons.canaryFailed, explain(failedCanaries)),
    failed.length > 0 &&
      finding("Failed", true, reasons.failed, `${stop}${count(failed.length, "cluster")} failed: ${explain(failed)}`),
  ].filter((each) => each !== false);
}

function obstacleFindings(
  { upgrade, settings }: Snapshot,
  { members, held, hasEnded }: Decision,
  rivals: ReadonlyMap<string, string>,
): ConditionUpdate[] {
  if (hasEnded) return [];
  const contested = members.filter((member) => ["waiting", "running"].includes(standingOf(member, settings)));
  const conflicts = [
    ...[...held].map(([name, holder]) => `${name} is being upgraded by ${holder}`),
    ...contested.flatMap(({ name }) =>
      rivals.has(name) && !held.has(name) ? [`${name} is also wanted by ${rivals.get(name)}`] : [],
    ),
  ];
  return [
    conflicts.length > 0 && finding("Conflict", true, reasons.conflict, firstFew(conflicts)),
    isPaused(upgrade) &&
      finding("Paused", true, reasons.paused, `no cluster starts while the label ${labels.pause} is true`),
  ].filter((each) => each !== false);
}

function tally(members: readonly Member[], settings: Settings): string {
  const groups = groupBy(members, (member) => standingOf(member, settings));
  const amount = (standing: Standing): number => groups.get(standing)?.length ?? 0;
  const running = firstFew(
    (groups.get("running") ?? []).map(({ name }) => name),
    3,
    ", ",
  );
  return [
    `${amount("succeeded")} of ${count(members.length, "cluster")} upgraded`,
    running && `${amount("running")} in progress (${running})`,
    amount("failed") && `${amount("failed")} failed`,
    amount("waiting") && `${amount("waiting")} not started`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function explain(members: readonly Member[]): string {
  return firstFew(
    members.map(
      (member) => `${member.name}: ${member[failedPhase(member) ?? runningPhase(member) ?? "platform"].message}`,
    ),
  );
}
