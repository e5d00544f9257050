import semver from "semver";
import { configMaps, namespaces } from "../../api/builtin.ts";
import { findCondition } from "../../api/conditions.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { curatorAnnotations } from "../../api/curator/keys.ts";
import type { Run, UpgradeRequest } from "../../api/curator/run.ts";
import { conditionTypeOf, type StepName } from "../../api/curator/steps.ts";
import { withValueAt } from "../../api/field-path.ts";
import { typeMeta } from "../../api/object.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import { type ReportedVersion, reportedVersionIn } from "../../clusterversion/feedback.ts";
import {
  probeWork,
  requestIn,
  type VersionRequest,
  versionWork,
  versionWorkName,
} from "../../clusterversion/request.ts";
import { identify, isAnswered, upgradeWork } from "../../clusterversion/works.ts";
import { hasCondition } from "./cluster-objects.ts";
import { releaseImage } from "./steps/hosted-upgrade-rules.ts";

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
  /** No one channel need offer both hops, so unless the user names one that does, they go ahead regardless. */
  readonly needsOffer: boolean;
}

type HopName = Pick<Hop, "cluster" | "runId" | "kind">;

export function hopOf(kind: HopKind, cluster: string, runId: string, asked: UpgradeRequest): Hop {
  const version = (kind === "intermediate" ? asked.intermediateUpdate : asked.desiredUpdate) || undefined;
  const target = semver.parse(version);
  const afterTwoHops = kind === "final" && target ? `stable-${target.major}.${target.minor}` : undefined;
  const wanted = { version, channel: asked.channel || afterTwoHops, upstream: asked.upstream || undefined };
  return { kind, cluster, runId, wanted, needsOffer: kind === "only" || asked.channel !== "" };
}

/** Unique to each hop, so that an earlier probe's feedback is never taken for this one's. */
export function probeName({ cluster, runId, kind }: HopName): string {
  return `${cluster}-curator-${runId}-${kind}`;
}

export function acknowledgementName(hop: HopName): string {
  return `${probeName(hop)}-ack`;
}

const hopAnnotation = "fleetsync.io/curation-hop";

/** Whether the version work holds all of this hop's request, only its channel so far, or neither. */
export function stageOf(hop: Hop, work: ManifestWork | undefined): "version" | "channel" | undefined {
  const mark = work?.metadata.deletionTimestamp ? undefined : work?.metadata.annotations?.[hopAnnotation];
  return (["version", "channel"] as const).find((stage) => mark === `${probeName(hop)}/${stage}`);
}

export type HopPlan =
  | { readonly stage: "version" | "channel"; readonly request: VersionRequest }
  | { readonly stage: "refused"; readonly why: string };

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
  if (hop.needsOffer && isNewChannel && reportedVersion.isInChannel === false)
    return { stage: "refused", why: `Provided channel is not valid: the cluster's release is not in ${channel}` };
  if (!version || hasReached(hop, reportedVersion.latest.version)) return { stage: "version", request: source };

  const current = semver.valid(reportedVersion.completedVersion);
  if (!semver.valid(version) || (current && semver.lt(version, current)))
    return {
      stage: "refused",
      why: `Provided version is not valid: the cluster cannot go from ${current} to ${version}`,
    };
  const mayForce = !hop.needsOffer || curator.metadata.annotations?.[curatorAnnotations.allowNotRecommended] === "true";
  const image = reportedVersion.offeredImage ?? (mayForce ? reportedVersion.conditionalImage : undefined);
  if (image) return { stage: "version", request: { ...hop.wanted, image } };
  if (mayForce) return { stage: "version", request: { ...hop.wanted, image: releaseImage(version), force: true } };

  // The version may be on offer only in the new channel, or once the cluster has looked for updates after its first hop.
  const isMoving =
    isNewChannel || (upstream !== undefined && upstream !== reportedVersion.upstream) || stageOf(hop, work);
  if (isMoving || hop.kind === "final") return { stage: "channel", request: source };
  const why = reportedVersion.conditionalImage
    ? `${version} is not recommended for this cluster; to go ahead, set the annotation ${curatorAnnotations.allowNotRecommended}: "true"`
    : `${version} is not among the cluster's available updates`;
  return { stage: "refused", why: `Provided version is not valid: ${why}` };
}

/** A second try may find the cluster already past the first hop. */
export function hasReached({ kind, wanted }: Hop, version: string | undefined): boolean {
  if (version === wanted.version) return true;
  const [at, goal] = [semver.valid(version), semver.valid(wanted.version)];
  return kind === "intermediate" && at !== null && goal !== null && semver.gt(at, goal);
}

const askingSteps: Partial<Record<StepName, HopKind>> = {
  "upgrade-cluster": "only",
  "intermediate-upgrade-cluster": "intermediate",
  "final-upgrade-cluster": "final",
};

/** The works that a running upgrade needs now. `find` looks in the cluster's namespace. */
export function worksFor(
  curator: ClusterCurator,
  run: Run,
  find: (name: string) => ManifestWork | undefined,
): ManifestWork[] {
  const started = run.steps.filter(({ name }) => findCondition(curator.status?.conditions, conditionTypeOf(name)));
  const kind = started.flatMap(({ action }) => (action && askingSteps[action]) || []).at(-1);
  if (!kind || !run.upgrade) return [];
  const cluster = curator.metadata.name;
  const hop = hopOf(kind, cluster, run.id, run.upgrade);
  const probe = probeWork(cluster, probeName(hop), hop.wanted);
  const reportedVersion = reportedVersionIn(find(probeName(hop)));
  const acknowledgement = reportedVersion && acknowledgementWork(hop);
  const answer = acknowledgement && find(acknowledgement.metadata.name);
  const isAcknowledged = !acknowledgement || (isAnswered(answer) && hasCondition(answer, "Applied"));

  const work = find(versionWorkName(cluster));
  const marked = (request: VersionRequest, mark: string): ManifestWork =>
    withValueAt(versionWork(cluster, request), ["metadata", "annotations", hopAnnotation], mark);
  // A request is not planned again, since a cluster stops offering the version that it is going to.
  const plan =
    reportedVersion && isAcknowledged && stageOf(hop, work) !== "version"
      ? planHop(curator, hop, reportedVersion, work)
      : undefined;
  const mark = work?.metadata.annotations?.[hopAnnotation];
  const existing = work && mark?.includes(run.id) ? marked(requestIn(work), mark) : undefined;
  const requested =
    plan && plan.stage !== "refused" ? marked(plan.request, `${probeName(hop)}/${plan.stage}`) : existing;
  return [probe, acknowledgement, requested].filter((each) => each !== undefined);
}

/** OpenShift holds a new minor version back until an administrator has acknowledged the APIs that it removes. */
function acknowledgementWork(hop: Hop): ManifestWork | undefined {
  const minor = semver.parse(hop.wanted.version)?.minor;
  if (hop.kind === "only" || minor === undefined) return undefined;
  const key = `ack-4.${minor - 1}-kube-1.${minor + 13}-api-removals-in-4.${minor}`;
  const metadata = { name: "admin-acks", namespace: "openshift-config" };
  const resourceIdentifier = identify(configMaps, metadata.name, metadata.namespace);
  // A manager for each key, so that the second hop does not take the first one's away.
  const serverSideApply = { force: true, fieldManager: `work-agent-ack-${minor}` };
  return upgradeWork(hop.cluster, acknowledgementName(hop), "platform", {
    workload: {
      manifests: [
        { ...typeMeta(namespaces), metadata: { name: metadata.namespace } },
        { ...typeMeta(configMaps), metadata, data: { [key]: "true" } },
      ],
    },
    manifestConfigs: [
      { resourceIdentifier: identify(namespaces, metadata.namespace), updateStrategy: { type: "CreateOnly" } },
      { resourceIdentifier, updateStrategy: { type: "ServerSideApply", serverSideApply } },
    ],
    deleteOption: { propagationPolicy: "Orphan" },
  });
}
