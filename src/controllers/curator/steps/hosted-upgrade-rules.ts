import semver from "semver";
import type { ClusterCurator } from "../../../api/curator/cluster-curator.ts";
import { succeeded } from "../../../api/curator/conditions.ts";
import type { UpgradeRequest } from "../../../api/curator/run.ts";
import type { HostedCluster, NodePool } from "../../../api/provisioning/hypershift.ts";
import {
  completedVersion,
  controlPlaneImageOf,
  hostedOffer,
  isAskedFor,
  isHostedPaused,
  poolImageOf,
  refuseHostedVersion,
  whyControlPlaneBehind,
  whyPoolsBehind,
} from "../../../clusterversion/hosted.ts";
import { consentFor, howToNameImage, notOffered } from "../consent.ts";
import type { Timeouts } from "../timeouts.ts";
import { whyHostedNotReady } from "./install.ts";
import { type StepCheck, waitingFor } from "./step.ts";

/** Which of a cluster's pools an upgrade concerns. */
export function chosenPools(asked: UpgradeRequest, pools: readonly NodePool[]): NodePool[] {
  const { desiredUpdate, upgradeType, nodePoolNames } = asked;
  if (!desiredUpdate || upgradeType === "ControlPlane") return [];
  return pools.filter(({ metadata }) => nodePoolNames.length === 0 || nodePoolNames.includes(metadata.name));
}

export type HostedPlan =
  /** Without an image, the control plane keeps its release. */
  | { readonly state: "ready"; readonly image?: string }
  /** `notOffered` may pass once the cluster has looked in a new channel, and a prehook may end a pause. */
  | { readonly state: "refused" | "notOffered" | "paused"; readonly why: string };

export function planHostedUpgrade(
  curator: ClusterCurator,
  asked: UpgradeRequest,
  hosted: HostedCluster,
  pools: readonly NodePool[],
): HostedPlan {
  const { desiredUpdate: version, upgradeType } = asked;
  const movesControlPlane = version !== "" && upgradeType !== "NodePools";
  const refusal =
    refuseChannel(asked, hosted) ??
    refusePools(curator, asked, hosted, pools) ??
    (movesControlPlane ? refuseHostedVersion(hosted, pools, version) : undefined);
  if (refusal) return { state: "refused", why: refusal };
  if (!movesControlPlane || isAskedFor(hosted, version)) return { state: "ready" };

  const consent = consentFor(curator, version);
  const { state: offer } = hostedOffer(hosted, version);
  if ((offer === "absent" || offer === "conditional") && !consent.image && !consent.allowsNotRecommended)
    return { state: "notOffered", why: notOffered(version, offer === "conditional") };
  const image = consent.image ?? controlPlaneImageOf(hosted, version);
  if (!image) return { state: "notOffered", why: unknownImage("the HostedCluster", version) };
  return isHostedPaused(hosted)
    ? { state: "paused", why: "the HostedCluster is paused; remove its spec.pausedUntil" }
    : { state: "ready", image };
}

function unknownImage(owner: string, version: string): string {
  return `the image of ${owner} does not tell which image holds ${version} for its architecture; ${howToNameImage(version)}`;
}

function refuseChannel({ channel }: UpgradeRequest, { spec, status }: HostedCluster): string | undefined {
  const channels = status?.version?.desired?.channels ?? [];
  // Once it is set, the listed channels may be the new version's, so a resumed step must not validate against them.
  return channel && channel !== spec?.channel && channels.length > 0 && !channels.includes(channel)
    ? `Provided channel is not valid: ${channel} is not one of ${channels.join(", ")}`
    : undefined;
}

function refusePools(
  curator: ClusterCurator,
  asked: UpgradeRequest,
  hosted: HostedCluster,
  pools: readonly NodePool[],
): string | undefined {
  const { desiredUpdate, upgradeType, nodePoolNames } = asked;
  const unknown = nodePoolNames.find((name) => !pools.some(({ metadata }) => metadata.name === name));
  if (unknown && upgradeType !== "ControlPlane")
    return `spec.upgrade.nodePoolNames: ${hosted.metadata.name} has no NodePool ${unknown}`;
  const to = semver.parse(desiredUpdate);
  const chosen = chosenPools(asked, pools);
  const ahead = to && chosen.find(({ status }) => semver.parse(status?.version)?.compare(to) === 1);
  if (ahead) return `the NodePool ${ahead.metadata.name} is at ${ahead.status?.version}, and cannot go back to ${to}`;
  if (upgradeType !== "NodePools") return undefined;

  const controlPlane = semver.parse(completedVersion(hosted));
  if (!to || !controlPlane || to.compare(controlPlane) > 0)
    return `node pools cannot go to ${desiredUpdate} ahead of their control plane, which is at ${controlPlane ?? "no version yet"}`;
  const withoutImage = chosen.find((pool) => !poolImage(curator, hosted, pool, desiredUpdate));
  return withoutImage && unknownImage(`the NodePool ${withoutImage.metadata.name}`, desiredUpdate);
}

/** An image that the curator names for the version holds for its pools too. */
export function poolImage(
  curator: ClusterCurator,
  { status }: HostedCluster,
  pool: NodePool,
  version: string,
): string | undefined {
  if (pool.status?.version === version) return pool.spec?.release?.image;
  const ofControlPlane = status?.version?.history?.find((entry) => entry.version === version)?.image;
  return consentFor(curator, version).image ?? poolImageOf(pool, version, ofControlPlane);
}

/** Why the pools may not be asked yet. */
export function whyPoolsWait(
  { desiredUpdate, upgradeType }: UpgradeRequest,
  hosted: HostedCluster,
): string | undefined {
  if (!desiredUpdate || upgradeType === "NodePools") return undefined;
  return whyControlPlaneBehind(hosted, desiredUpdate) ?? whyHostedNotReady(hosted);
}

export function checkHostedUpgrade(
  asked: UpgradeRequest,
  hosted: HostedCluster | undefined,
  pools: readonly NodePool[],
  timeouts: Timeouts,
): StepCheck {
  if (!hosted) return { state: "failed", why: "the HostedCluster was deleted" };
  const { desiredUpdate, upgradeType } = asked;
  const why = whyPoolsWait(asked, hosted) ?? whyPoolsBehind(chosenPools(asked, pools), desiredUpdate);
  if (why) return waitingFor(why, timeouts.upgrade, "Upgrade status");
  const job = upgradeType === "NodePools" ? "nodepools-upgrade-job" : "upgrade-job";
  return {
    state: "done",
    conditions: [succeeded("hypershift-upgrade-job", desiredUpdate ? job : "channel-update-job")],
  };
}
