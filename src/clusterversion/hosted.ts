import semver from "semver";
import { findCondition } from "../api/conditions.ts";
import type { HostedCluster, NodePool } from "../api/provisioning/hypershift.ts";

/** How a hosted cluster is upgraded: by the release of its HostedCluster, and then by those of its NodePools. */

/** How many minor versions a pool may be behind its control plane. */
const widestSkew = 3;

/** The version that a hosted control plane last reached. */
export function completedVersion({ status }: HostedCluster): string | undefined {
  return status?.version?.history?.find(({ state }) => state === "Completed")?.version;
}

/** Whether the release in the spec is `version`, as far as HyperShift has said. Its rollout may still be under way. */
export function isAskedFor({ spec, status }: HostedCluster, version: string): boolean {
  const [latest] = status?.version?.history ?? [];
  return latest?.version === version && latest.image === spec?.release?.image;
}

/**
 * Why the control plane must not be asked for `version`. HyperShift forces whatever it is given past the cluster's own
 * checks, a skipped minor version included, so nobody else makes these.
 */
export function refuseHostedVersion(
  hosted: HostedCluster,
  pools: readonly NodePool[],
  version: string,
): string | undefined {
  const to = semver.parse(version);
  const from = semver.parse(completedVersion(hosted));
  if (!to) return `${version} is not a full version, such as 4.19.11`;
  if (!from) return "the control plane has not finished installing";
  if (to.compare(from) < 0) return `the cluster is at ${from}, and cannot go back to ${to}`;
  const underWay = semver.parse(hosted.status?.version?.history?.[0]?.version);
  if (underWay && to.compare(underWay) < 0)
    return `the cluster is updating to ${underWay}, and cannot go back to ${to}`;
  const minors = minorsBetween(from, to);
  if (minors > 1) return `${to} is more than one minor version after ${from}; upgrade one minor version at a time`;
  if (minors === 0 || isAskedFor(hosted, version)) return undefined;

  const upgradeable = findCondition(hosted.status?.conditions, "ClusterVersionUpgradeable");
  if (upgradeable?.status === "False")
    return `the cluster refuses minor updates (${upgradeable.reason}): ${upgradeable.message}`;
  const behind = pools.find(({ status }) => {
    const at = semver.parse(status?.version);
    return at && minorsBetween(at, to) > widestSkew;
  });
  return (
    behind &&
    `the NodePool ${behind.metadata.name} would be more than ${widestSkew} minor versions behind; upgrade it first`
  );
}

/** OpenShift 5.0 follows 4.22. */
function minorsBetween(from: semver.SemVer, to: semver.SemVer): number {
  const ordinal = ({ major, minor }: semver.SemVer): number => (major - 4) * 23 + minor;
  return ordinal(to) - ordinal(from);
}

export type HostedOffer =
  | { readonly state: "available" | "conditional"; readonly image: string }
  /** `unknown`: the cluster asks no update service, as is usual without a channel or behind a mirror. */
  | { readonly state: "absent" | "unknown" };

export function hostedOffer({ status }: HostedCluster, version: string): HostedOffer {
  const { availableUpdates, conditionalUpdates = [] } = status?.version ?? {};
  const available = availableUpdates?.find((release) => release.version === version);
  if (available) return { state: "available", image: available.image };
  const conditional = conditionalUpdates.find(({ release }) => release.version === version);
  if (conditional) return { state: "conditional", image: conditional.release.image };
  const retrieves = findCondition(status?.conditions, "ClusterVersionRetrievedUpdates")?.status === "True";
  return { state: retrieves || availableUpdates?.length || conditionalUpdates.length ? "absent" : "unknown" };
}

/**
 * The image of `version` in the repository and for the architecture of the image `current`. If that has no tag to go
 * by, it takes the digest of `offered`, which a mirror keeps. Undefined if neither tells the architecture.
 */
export function releaseImageLike(current: string, version: string, offered?: string): string | undefined {
  const [, repository, tag = ""] = /^([^@]+?)(?::([^:/@]+))?(?:@.*)?$/.exec(current) ?? [];
  if (!repository) return undefined;
  const tagged = /^(v?)\d+\.\d+\.\d+(?:-(?:rc|ec|fc)\.\d+)?((?:-multi)?(?:-[a-z]\w*)?)$/.exec(tag);
  const digest = offered && /@.+$/.exec(offered)?.[0];
  if (digest && (!tagged || current.includes("@"))) return `${repository}${digest}`;
  return tagged ? `${repository}:${tagged[1]}${version}${tagged[2]}` : undefined;
}

/** The image of `version` for a control plane, by its present image and by what it is offered. */
export function controlPlaneImageOf(hosted: HostedCluster, version: string): string | undefined {
  const offer = hostedOffer(hosted, version);
  return releaseImageLike(hosted.spec?.release?.image ?? "", version, "image" in offer ? offer.image : undefined);
}

/** A pool keeps its own repository and architecture where its image shows them, and else takes its control plane's. */
export function poolImageOf(
  { spec }: NodePool,
  version: string,
  ofControlPlane: string | undefined,
): string | undefined {
  return releaseImageLike(spec?.release?.image ?? "", version, ofControlPlane) ?? ofControlPlane;
}

/**
 * A release that is set during a pause would start unwatched when the pause ends. The condition also covers a pause
 * until a date.
 */
export function isHostedPaused({ spec, status }: HostedCluster): boolean {
  return spec?.pausedUntil === "true" || findCondition(status?.conditions, "ReconciliationActive")?.status === "False";
}

/** Why HyperShift does not act on the present spec. It keeps trying, so this may pass. */
export function hostedBlock({ metadata, status }: HostedCluster): string | undefined {
  const progressing = findCondition(status?.conditions, "Progressing");
  const isCurrent = (progressing?.observedGeneration ?? metadata.generation) === metadata.generation;
  if (progressing?.status === "False" && progressing.reason === "Blocked" && isCurrent)
    return `Blocked - ${progressing.message}`;
  const invalid = status?.conditions?.find(
    ({ type, status: value }) => value === "False" && /^(Valid[A-Z]|SupportedHostedCluster$)/.test(type),
  );
  return invalid && `${invalid.type} is False - ${invalid.message}`;
}

/**
 * Undefined once the control plane is at `version`. Only then may its pools be asked: HyperShift holds a pool back for
 * a higher minor version, but lets it pass its control plane on a patch release.
 */
export function whyControlPlaneBehind(hosted: HostedCluster, version: string): string | undefined {
  // Conditions may still describe the version before, so only the history counts.
  const [latest] = hosted.status?.version?.history ?? [];
  const conditions = hosted.status?.conditions;
  const isProgressing = findCondition(conditions, "Progressing")?.status === "True";
  if (latest?.version === version && latest.state === "Completed" && !isProgressing) return undefined;
  const progress = findCondition(conditions, "ClusterVersionProgressing");
  return (
    hostedBlock(hosted) ||
    (progress?.status === "True" && progress.message) ||
    `the control plane is not yet at ${version}`
  );
}

/** Undefined once every one of these pools runs `version`. */
export function whyPoolsBehind(pools: readonly NodePool[], version: string): string | undefined {
  return pools.map((pool) => whyPoolBehind(pool, version)).find(Boolean);
}

function whyPoolBehind({ metadata, spec, status }: NodePool, version: string): string | undefined {
  const pool = `the NodePool ${metadata.name}`;
  const release = findCondition(status?.conditions, "ValidReleaseImage");
  if (status?.version !== version || findCondition(status.conditions, "UpdatingVersion")?.status === "True")
    return release?.status === "False"
      ? `${pool} is held back: ${release.message}`
      : `${pool} is not yet at ${version}`;
  const ready = findCondition(status.conditions, "Ready");
  // A pool without nodes is never Ready.
  return ready && ready.status !== "True" && spec?.replicas !== 0 ? `${pool} is not Ready` : undefined;
}

/**
 * The image to put back if a run ends while HyperShift has not taken up `asked`, which it would otherwise do whenever
 * its objection passes.
 */
export function imageToRestore(hosted: HostedCluster, asked: string): string | undefined {
  const accepted = hosted.status?.version?.desired?.image;
  return hosted.spec?.release?.image === asked && accepted !== asked && hostedBlock(hosted) ? accepted : undefined;
}
