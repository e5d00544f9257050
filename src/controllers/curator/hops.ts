import semver from "semver";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../api/curator/keys.ts";
import type { UpgradeRequest } from "../../api/curator/run.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { ReportedVersion } from "../../clusterversion/feedback.ts";
import { type VersionRequest, withoutLeftovers } from "../../clusterversion/request.ts";
import { consentFor, notOffered } from "./consent.ts";

/**
 * Upgrades of clusters that have their own control plane. The right to write a ManifestWork is the right to do anything
 * on the cluster, so the Job only reads them: the controller declares each hop's works once its step has started.
 */

export const hopKinds = ["only", "intermediate", "final"] as const;
export type HopKind = (typeof hopKinds)[number];

export interface Hop {
  readonly kind: HopKind;
  readonly cluster: string;
  readonly runId: string;
  readonly wanted: VersionRequest;
}

type HopName = Pick<Hop, "cluster" | "runId" | "kind">;

export function hopOf(kind: HopKind, cluster: string, runId: string, asked: UpgradeRequest): Hop {
  const version = (kind === "intermediate" ? asked.intermediateUpdate : asked.desiredUpdate) || undefined;
  const target = semver.parse(version);
  // A minor version's stable channel also holds the releases that lead to it.
  const forTwoHops = kind !== "only" && target ? `stable-${target.major}.${target.minor}` : undefined;
  const wanted = { version, channel: asked.channel || forTwoHops, upstream: asked.upstream || undefined };
  return { kind, cluster, runId, wanted };
}

/** Unique to each hop, so that an earlier probe's feedback is never taken for this one's. */
export function probeName({ cluster, runId, kind }: HopName): string {
  return `${cluster}-curator-${runId}-${kind}`;
}

export function acknowledgementName(hop: HopName): string {
  return `${probeName(hop)}-ack`;
}

export const hopAnnotation = "fleetsync.io/curation-hop";

/** Whether the version work holds all of this hop's request, only its channel so far, or neither. */
export function stageOf(hop: Hop, work: ManifestWork | undefined): "version" | "channel" | undefined {
  const mark = work?.metadata.deletionTimestamp ? undefined : work?.metadata.annotations?.[hopAnnotation];
  return (["version", "channel"] as const).find((stage) => mark === `${probeName(hop)}/${stage}`);
}

export type HopPlan =
  | { readonly stage: "version" | "channel"; readonly request: VersionRequest }
  | { readonly stage: "refused" | "held"; readonly why: string };

/** What to request of a cluster, given its reported version. `work` is the current version work. */
export function planHop(
  curator: ClusterCurator,
  hop: Hop,
  reportedVersion: ReportedVersion,
  work: ManifestWork | undefined,
): HopPlan {
  const { version, ...source } = hop.wanted;
  const { channel, upstream } = source;
  const isNewChannel = channel !== undefined && channel !== reportedVersion.channel;
  // A retry must not take a cluster that is past its first hop back to that hop's channel.
  if (hop.kind === "intermediate" && hasReached(hop, reportedVersion.latest.version))
    return { stage: "version", request: {} };
  if (isNewChannel && reportedVersion.isInChannel === false)
    return { stage: "refused", why: `Provided channel is not valid: the cluster's release is not in ${channel}` };
  if (!version || hasReached(hop, reportedVersion.latest.version)) return { stage: "version", request: source };

  const current = semver.valid(reportedVersion.completedVersion);
  if (!semver.valid(version) || (current && semver.lt(version, current)))
    return {
      stage: "refused",
      why: `Provided version is not valid: the cluster cannot go from ${current} to ${version}`,
    };
  const { allowsNotRecommended, image: named, force } = consentFor(curator, version);
  const image =
    named ?? reportedVersion.offeredImage ?? (allowsNotRecommended ? reportedVersion.conditionalImage : undefined);
  if (named && !named.includes("@") && !force)
    return {
      stage: "refused",
      why: `the cluster cannot verify an image that is named by a tag; give its digest in ${curatorAnnotations.releaseImages}`,
    };
  const { status, reason, message } = reportedVersion.conditions.Upgradeable;
  // It is not asked meanwhile, so that no request is left waiting for the day when its objection passes.
  if (image && !force && status === "False" && current && semver.diff(current, version)?.match(/major|minor/))
    return { stage: "held", why: `the cluster refuses minor updates (${reason}): ${message}` };
  if (image) {
    const request = { ...hop.wanted, image, ...(force && { force }) };
    return { stage: "version", request: withoutLeftovers(request, reportedVersion) };
  }

  // The version may be on offer only in the new channel, or once the cluster has looked for updates after its first hop.
  const isMoving =
    isNewChannel || (upstream !== undefined && upstream !== reportedVersion.upstream) || stageOf(hop, work);
  if (isMoving || hop.kind === "final") return { stage: "channel", request: source };
  return { stage: "refused", why: notOffered(version, reportedVersion.conditionalImage !== undefined) };
}

/** A second try may find the cluster already past the first hop. */
export function hasReached({ kind, wanted }: Hop, version: string | undefined): boolean {
  if (version === wanted.version) return true;
  const [at, goal] = [semver.valid(version), semver.valid(wanted.version)];
  return kind === "intermediate" && at !== null && goal !== null && semver.gt(at, goal);
}
