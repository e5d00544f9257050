import {
  type ManagedClustersUpgrade,
  type UpgradedCluster,
  type UpgradeState,
  upgradeStateOf,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { Timer } from "./record.ts";
import type { Settings } from "./settings.ts";

export const phases = ["platform", "operators"] as const;
export type Phase = (typeof phases)[number];

export interface PhaseStatus {
  readonly state: UpgradeState;
  readonly message?: string | undefined;
  readonly verified?: boolean | undefined;
  readonly isTroubled?: boolean;
}

/** One cluster of a run. */
export interface Member extends Readonly<Record<Phase, PhaseStatus>> {
  readonly name: string;
  readonly clusterID: string;
  readonly isCanary: boolean;
  readonly timer?: Timer | undefined;
}

export const notStarted: PhaseStatus = { state: "NotStart" };

/** While it has one, a cluster takes a slot. */
export function runningPhase(member: Member): Phase | undefined {
  return phases.find((phase) => ["Initialized", "Partial"].includes(member[phase].state));
}

export function failedPhase(member: Member): Phase | undefined {
  return phases.find((phase) => member[phase].state === "Failed");
}

/** The first phase that is asked for and not complete. */
export function nextPhase(member: Member, settings: Settings): Phase | undefined {
  return phases.find((phase) => settings[phase] && member[phase].state !== "Completed");
}

export type Standing = "waiting" | "running" | "succeeded" | "failed";

export function standingOf(member: Member, settings: Settings): Standing {
  if (failedPhase(member)) return "failed";
  if (runningPhase(member)) return "running";
  return nextPhase(member, settings) ? "waiting" : "succeeded";
}

export function deadlineOf(member: Member, { timeouts }: Settings): number | undefined {
  const phase = runningPhase(member);
  // A cluster that another has is waited for as long as both its own phases might take.
  const allowed = phase ? timeouts[phase] : timeouts.platform + timeouts.operators;
  return member.timer && Date.parse(member.timer.since) + allowed;
}

export function membersIn({ status }: ManagedClustersUpgrade): Member[] {
  const read = (isCanary: boolean) => (entry: UpgradedCluster) => {
    const { state, verified, message } = entry.clusterUpgradeStatus ?? {};
    const operatorsState = upgradeStateOf(entry.operatorsStatus?.upgradeApproveState);
    const hasBorrowedMessage = operatorsState === "Failed";
    return {
      name: entry.name,
      clusterID: entry.clusterID,
      isCanary,
      platform: { state: upgradeStateOf(state), verified, message: hasBorrowedMessage ? undefined : message },
      operators: { state: operatorsState, message: hasBorrowedMessage ? message : entry.operatorsStatus?.message },
    };
  };
  return [...(status?.canaryClusters ?? []).map(read(true)), ...(status?.clusters ?? []).map(read(false))];
}

export function entryOf({ name, clusterID, platform, operators }: Member): UpgradedCluster {
  // The original CRD has one message for a cluster, and the reason for a failure must outlast the work that told it.
  const { message } = operators.state === "Failed" ? operators : platform;
  return {
    name,
    clusterID,
    clusterUpgradeStatus: { state: platform.state, verified: platform.verified ?? false, message },
    operatorsStatus: { upgradeApproveState: operators.state, message: operators.message },
  };
}
