import { findCondition } from "../api/conditions.ts";
import type { ClusterCurator } from "../api/curator/cluster-curator.ts";
import { progressOf } from "../api/curator/progress.ts";
import {
  type ManagedClustersUpgrade,
  summarizeUpgrade,
  type UpgradedCluster,
  type UpgradePhase,
  type UpgradeState,
  upgradeStateOf,
} from "../api/upgrade/managed-clusters-upgrade.ts";
import { type Verdict, verdictFrom, worstOf } from "./verdict.ts";

type Judgement = Pick<Verdict, "state" | "reason">;

const upgradePhases: Record<UpgradePhase, Judgement> = {
  Pending: { state: "unknown", reason: "NotObserved" },
  Refused: { state: "failed", reason: "UpgradeRefused" },
  Waiting: { state: "waiting", reason: "Waiting" },
  Paused: { state: "suspended", reason: "Paused" },
  InProgress: { state: "progressing", reason: "Upgrading" },
  Blocked: { state: "waiting", reason: "Blocked" },
  Complete: { state: "healthy", reason: "UpgradeComplete" },
  Failed: { state: "failed", reason: "UpgradeFailed" },
};

export function judgeUpgrade(upgrade: ManagedClustersUpgrade): Verdict {
  const { phase, message } = summarizeUpgrade(upgrade);
  const overall = { ...upgradePhases[phase], message };
  if (phase === "Pending") return overall;
  // An upgrade goes on past a cluster in trouble, and that cluster needs someone now.
  const holds = (type: string, { state, reason }: Judgement): Verdict | undefined => {
    const condition = findCondition(upgrade.status?.conditions, type);
    return condition?.status === "True" ? { ...verdictFrom(state, condition), reason } : undefined;
  };
  return worstOf(
    overall,
    holds("Failed", { state: "failed", reason: "UpgradeFailing" }),
    holds("Failing", { state: "failed", reason: "UpgradeFailing" }),
    holds("Blocked", upgradePhases.Blocked),
  );
}

const clusterStates: Record<UpgradeState, Judgement> = {
  NotStart: { state: "suspended", reason: "NotStarted" },
  Blocked: { state: "waiting", reason: "Blocked" },
  Initialized: { state: "progressing", reason: "Starting" },
  Partial: { state: "progressing", reason: "Upgrading" },
  Completed: { state: "healthy", reason: "UpgradeComplete" },
  Failed: { state: "failed", reason: "UpgradeFailed" },
};

/** One part of an upgrade on one cluster. */
export function judgeUpgradedCluster(cluster: UpgradedCluster, part: "platform" | "operators"): Verdict {
  const { clusterUpgradeStatus: platform, operatorsStatus: operators, failing } = cluster;
  const judgement =
    clusterStates[upgradeStateOf(part === "platform" ? platform?.state : operators?.upgradeApproveState)];
  const message = (part === "platform" ? platform : operators)?.message ?? "";
  return failing && judgement.state === "progressing"
    ? { state: "failed", reason: "UpgradeFailing", message }
    : { ...judgement, message };
}

/** A curator's latest curation. */
export function judgeCuration(curator: ClusterCurator): Verdict {
  const { state, message: overall, since, steps } = progressOf(curator);
  const step =
    steps.find((each) => each.state === "Failed") ??
    steps.find((each) => each.state === "Running" || each.state === "Waiting");
  const message = step ? `${step.name}: ${step.message}` : overall;
  if (state === "Failed") return { state: "failed", reason: "CurationFailed", message, since };
  if (state === "Succeeded") return { state: "healthy", reason: "Succeeded", message: overall, since };
  if (state === "Idle") return { state: "healthy", reason: "Idle", message: "nothing is asked for" };
  if (state === "Pending") return { state: "progressing", reason: "NotStarted", message: "not taken up yet" };
  return { state: "progressing", reason: state, message, since };
}
