import {
  type ManagedClustersUpgrade,
  type UpgradedCluster,
  type UpgradeState,
  upgradeStateOf,
} from "../../api/upgrade/managed-clusters-upgrade.ts";
import type { PlatformOrders } from "./platform/driver.ts";
import type { Timer } from "./record.ts";
import type { UpgradeSettings } from "./settings.ts";

export const phases = ["platform", "operators"] as const;
export type TargetPhase = (typeof phases)[number];

export interface PhaseStatus {
  readonly state: UpgradeState;
  readonly message?: string | undefined;
  readonly verified?: boolean | undefined;
  readonly isFailing?: boolean;
  /** It has not started, and the preflight says in `message` why it cannot. */
  readonly isBlocked?: boolean;
}

/** One cluster of an upgrade, with its progress. */
export interface UpgradeTarget extends Readonly<Record<TargetPhase, PhaseStatus>> {
  readonly name: string;
  readonly clusterID: string;
  readonly isCanary: boolean;
  readonly timer?: Timer | undefined;
  /** What is to be written for the platform's phase. Each decision works it out anew. */
  readonly orders?: PlatformOrders | undefined;
  /** When the clock alone changes the decision about it, apart from its deadline. */
  readonly wakeAt?: number | undefined;
}

export const notStarted: PhaseStatus = { state: "NotStart" };

/** A cluster with a running phase counts against `maxConcurrency`. */
export function runningPhase(target: UpgradeTarget): TargetPhase | undefined {
  return phases.find((phase) => ["Initialized", "Partial"].includes(target[phase].state));
}

export function isBlocked(target: UpgradeTarget): boolean {
  return phases.some((phase) => target[phase].isBlocked);
}

export function failedPhase(target: UpgradeTarget): TargetPhase | undefined {
  return phases.find((phase) => target[phase].state === "Failed");
}

/** The first phase that is asked for and not complete. */
export function nextPhase(target: UpgradeTarget, settings: UpgradeSettings): TargetPhase | undefined {
  return phases.find((phase) => settings[phase] && target[phase].state !== "Completed");
}

export type TargetState = "waiting" | "running" | "succeeded" | "failed";

export function targetStateOf(target: UpgradeTarget, settings: UpgradeSettings): TargetState {
  if (failedPhase(target)) return "failed";
  if (runningPhase(target)) return "running";
  return nextPhase(target, settings) ? "waiting" : "succeeded";
}

export function deadlineOf(target: UpgradeTarget, { timeouts }: UpgradeSettings): number | undefined {
  const phase = runningPhase(target);
  // If another owner holds the cluster, the wait may last as long as both phases' timeouts together.
  const allowed = phase ? timeouts[phase] : timeouts.platform + timeouts.operators;
  return target.timer && !target.timer.awaitsWindow ? Date.parse(target.timer.since) + allowed : undefined;
}

export function targetsIn({ status }: ManagedClustersUpgrade): UpgradeTarget[] {
  const read =
    (isCanary: boolean) =>
    (entry: UpgradedCluster): UpgradeTarget => {
      const { state, verified, message } = entry.clusterUpgradeStatus ?? {};
      const operatorsState = upgradeStateOf(entry.operatorsStatus?.upgradeApproveState);
      const isBlocked = state === "Blocked";
      const isOperatorsMessage = operatorsState === "Failed";
      return {
        name: entry.name,
        clusterID: entry.clusterID,
        isCanary,
        platform: {
          state: isBlocked ? "NotStart" : upgradeStateOf(state),
          isBlocked,
          verified,
          message: isOperatorsMessage ? undefined : message,
        },
        operators: {
          state: operatorsState === "Blocked" ? "NotStart" : operatorsState,
          isBlocked: operatorsState === "Blocked",
          message: isOperatorsMessage ? message : entry.operatorsStatus?.message,
        },
      };
    };
  return [...(status?.canaryClusters ?? []).map(read(true)), ...(status?.clusters ?? []).map(read(false))];
}

export function entryOf({ name, clusterID, platform, operators }: UpgradeTarget): UpgradedCluster {
  // The original CRD has one message per cluster. A failure's message is kept there, since its work is deleted.
  const { message } = operators.state === "Failed" ? operators : platform;
  return {
    name,
    clusterID,
    clusterUpgradeStatus: {
      state: platform.isBlocked ? "Blocked" : platform.state,
      verified: platform.verified ?? false,
      message,
    },
    operatorsStatus: {
      upgradeApproveState: operators.isBlocked ? "Blocked" : operators.state,
      message: operators.message,
    },
  };
}
