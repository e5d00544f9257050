import semver from "semver";
import type { ClusterCurator } from "../../../api/curator/cluster-curator.ts";
import { succeeded } from "../../../api/curator/conditions.ts";
import type { UpgradeRequest } from "../../../api/curator/run.ts";
import type { HostedCluster, NodePool } from "../../../api/provisioning/hypershift.ts";
import {
  completedVersion,
  hostedOffer,
  isAskedFor,
  refuseHostedVersion,
  releaseImageLike,
  whyControlPlaneBehind,
  whyPoolBehind,
} from "../../../clusterversion/hosted.ts";
import { consentFor, howToNameImage, notOffered } from "../consent.ts";
import type { Timeouts } from "../timeouts.ts";
import { whyHostedNotReady } from "./install.ts";
import type { StepCheck } from "./step.ts";

/** Which of a cluster's pools an upgrade concerns. */
export function chosenPools(asked: UpgradeRequest, pools: readonly NodePool[]): NodePool[] {
  const { desiredUpdate, upgradeType, nodePoolNames } = asked;
  if (!desiredUpdate || upgradeType === "ControlPlane") return [];
  return pools.filter(({ metadata }) => nodePoolNames.length === 0 || nodePoolNames.includes(metadata.name));
}

export type HostedPlan =
  /** Without an image, the control plane keeps its release. */
  | { readonly state: "ready"; readonly image?: string }
  /** `notOffered` may pass once the cluster has looked in a new channel. */
  | { readonly state: "refused" | "notOffered"; readonly why: string };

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
  if (consent.image) return { state: "ready", image: consent.image };
  const offer = hostedOffer(hosted, version);
  if ((offer.state === "absent" || offer.state === "conditional") && !consent.allowsNotRecommended)
    return { state: "notOffered", why: notOffered(version, offer.state === "conditional") };
  const image = releaseImageLike(
    hosted.spec?.release?.image ?? "",
    version,
    "image" in offer ? offer.image : undefined,
  );
  return image ? { state: "ready", image } : { state: "notOffered", why: unknownImage("the HostedCluster", version) };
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
  const lost = chosen.find((pool) => !poolImage(curator, hosted, pool, desiredUpdate));
  return lost && unknownImage(`the NodePool ${lost.metadata.name}`, desiredUpdate);
}

/** A pool keeps its own repository and architecture, where its image shows them. */
export function poolImage(
  curator: ClusterCurator,
  { status }: HostedCluster,
  pool: NodePool,
  version: string,
): string | undefined {
  const current = pool.spec?.release?.image ?? "";
  if (pool.status?.version === version) return current;
  const controlPlanes = status?.version?.history?.find((entry) => entry.version === version)?.image;
  return consentFor(curator, version).image ?? releaseImageLike(current, version, controlPlanes) ?? controlPlanes;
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
  const why =
    whyPoolsWait(asked, hosted) ??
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
