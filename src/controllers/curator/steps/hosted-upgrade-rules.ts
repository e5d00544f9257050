import semver from "semver";
import { findCondition } from "../../../api/conditions.ts";
import { succeeded } from "../../../api/curator/conditions.ts";
import type { UpgradeRequest } from "../../../api/curator/run.ts";
import type { HostedCluster, NodePool } from "../../../api/provisioning/hypershift.ts";
import { completedVersion, hasCondition } from "../cluster-objects.ts";
import type { Timeouts } from "../timeouts.ts";
import { hostedValidationError, whyHostedNotReady } from "./install.ts";
import type { StepCheck } from "./step.ts";

export function releaseImage(version: string): string {
  return `quay.io/openshift-release-dev/ocp-release:${version}-multi`;
}

/** Which of a cluster's pools an upgrade concerns. */
export function chosenPools(asked: UpgradeRequest, pools: readonly NodePool[]): NodePool[] {
  const { desiredUpdate, upgradeType, nodePoolNames } = asked;
  if (!desiredUpdate || upgradeType === "ControlPlane") return [];
  return pools.filter(({ metadata }) => nodePoolNames.length === 0 || nodePoolNames.includes(metadata.name));
}

export function refuseHostedUpgrade(
  asked: UpgradeRequest,
  hosted: HostedCluster,
  pools: readonly NodePool[],
): string | undefined {
  const { desiredUpdate, channel, upgradeType, nodePoolNames } = asked;
  const channels = hosted.status?.version?.desired?.channels ?? [];
  if (channel && channels.length > 0 && !channels.includes(channel))
    return `Provided channel is not valid: ${channel} is not one of ${channels.join(", ")}`;
  const unknown = nodePoolNames.find((name) => !pools.some(({ metadata }) => metadata.name === name));
  if (unknown && upgradeType !== "ControlPlane")
    return `spec.upgrade.nodePoolNames: ${hosted.metadata.name} has no NodePool ${unknown}`;
  const controlPlane = semver.valid(completedVersion(hosted));
  if (
    upgradeType === "NodePools" &&
    !(controlPlane && semver.valid(desiredUpdate) && semver.lte(desiredUpdate, controlPlane))
  )
    return `node pools cannot go to ${desiredUpdate} ahead of their control plane, which is at ${controlPlane ?? "no version yet"}`;
  return undefined;
}

/** Conditions may still describe the version before, so only the history and the pools' own versions count. */
export function checkHostedUpgrade(
  asked: UpgradeRequest,
  hosted: HostedCluster | undefined,
  pools: readonly NodePool[],
  timeouts: Timeouts,
): StepCheck {
  if (!hosted) return { state: "failed", why: "the HostedCluster was deleted" };
  const { desiredUpdate, upgradeType } = asked;
  const why =
    (desiredUpdate && upgradeType !== "NodePools" && whyControlPlaneBehind(hosted, desiredUpdate)) ||
    chosenPools(asked, pools)
      .map((pool) => whyPoolBehind(pool, desiredUpdate))
      .find(Boolean);
  if (why) return { state: "waiting", why, notice: `Upgrade status - ${why}`, timeout: timeouts.upgrade };
  const job = upgradeType === "NodePools" ? "nodepools-upgrade-job" : "upgrade-job";
  return {
    state: "done",
    conditions: [succeeded("hypershift-upgrade-job", desiredUpdate ? job : "channel-update-job")],
  };
}

function whyControlPlaneBehind(hosted: HostedCluster, version: string): string | undefined {
  const [latest] = hosted.status?.version?.history ?? [];
  if (latest?.version === version && latest.state === "Completed" && !hasCondition(hosted, "Progressing"))
    return whyHostedNotReady(hosted);
  const progress = findCondition(hosted.status?.conditions, "ClusterVersionProgressing");
  return (
    hostedValidationError(hosted) ||
    (progress?.status === "True" && progress.message) ||
    `the control plane is not yet at ${version}`
  );
}

function whyPoolBehind(pool: NodePool, version: string): string | undefined {
  const { metadata, status } = pool;
  if (status?.version !== version || hasCondition(pool, "UpdatingVersion"))
    return `the NodePool ${metadata.name} is not yet at ${version}`;
  const ready = findCondition(status.conditions, "Ready");
  // A pool without nodes is never Ready.
  const isEmpty = pool.spec?.replicas === 0;
  return ready && ready.status !== "True" && !isEmpty ? `the NodePool ${metadata.name} is not Ready` : undefined;
}
