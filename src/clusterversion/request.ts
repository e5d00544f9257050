import { conditionPath } from "../api/conditions.ts";
import { workManager } from "../api/keys.ts";
import { type KubeObject, typeMeta } from "../api/object.ts";
import { type ClusterVersion, clusterVersionName, clusterVersions } from "../api/upgrade/cluster-version.ts";
import type { ManifestConfig, ManifestWork, WorkSpec } from "../api/work/manifest-work.ts";
import { agentRole, feedbackRule, identify, upgradeWork } from "./works.ts";

/** What a cluster is asked for. Whatever is left out keeps its value there. */
export interface VersionRequest {
  readonly version?: string | undefined;
  /** Without one, the cluster looks the version up among its available updates. */
  readonly image?: string | undefined;
  /** Overrides the cluster's own checks of the release and of the step to it. */
  readonly force?: boolean | undefined;
  /** Clears the `architecture` of an earlier request. See `withoutLeftovers`. */
  readonly architecture?: "" | undefined;
  readonly channel?: string | undefined;
  readonly upstream?: string | undefined;
}

export const reportedConditions = ["Progressing", "Invalid", "ReleaseAccepted", "Failing", "Upgradeable"] as const;

export const clusterVersionIdentifier = identify(clusterVersions, clusterVersionName);
const subject = { apiGroups: [clusterVersions.group], resources: [clusterVersions.plural] };
const reading = { ...subject, verbs: ["get", "list", "watch"] };
const writing = { ...subject, resourceNames: [clusterVersionName], verbs: ["patch"] };

export function versionWorkName(cluster: string): string {
  return `${cluster}-cluster-upgrade`;
}

/** The work that asks for a version, a channel or both. Declare it through the pipeline with the policy `exclusively`. */
export function versionWork(cluster: string, request: VersionRequest): ManifestWork {
  const { version, image = "", force = false, architecture, channel, upstream } = request;
  // No clusterID, which is required: so the manifest can neither create the object nor change its identity.
  const spec = {
    ...(channel && { channel }),
    ...(upstream && { upstream }),
    // All three, since an image or a `force` left from an earlier update would apply to this one.
    ...(version && { desiredUpdate: { version, image, force, ...(architecture === "" && { architecture }) } }),
  };
  // Server-side apply removes the fields that a manager stops sending, so each set of fields has a manager of its own.
  const fieldManager = [workManager, ...Object.keys(spec)].join("-");
  const role = agentRole("fleetsync:cluster-upgrade", [reading, writing]);
  const strategy = { type: "ServerSideApply", serverSideApply: { force: true, fieldManager } } as const;
  return upgradeWork(cluster, versionWorkName(cluster), "platform", workSpec(role, { spec }, strategy, request));
}

/**
 * A migration to multi-architecture leaves `architecture` in the spec, and the server refuses an image beside it. It is
 * cleared only where it was seen, because releases before 4.13 refuse the field itself.
 */
export function withoutLeftovers(
  request: VersionRequest,
  reportedVersion: { readonly desiredArchitecture?: string | undefined } | undefined,
): VersionRequest {
  return request.version && reportedVersion?.desiredArchitecture !== undefined
    ? { ...request, architecture: "" }
    : request;
}

/** A read-only work, whose feedback `reportedVersionIn` reads. It conflicts with no other work. */
export function probeWork(cluster: string, name: string, request: VersionRequest): ManifestWork {
  const role = agentRole("fleetsync:cluster-version-reader", [reading]);
  return upgradeWork(cluster, name, "probe", workSpec(role, {}, { type: "ReadOnly" }, request));
}

/** The request that `versionWork` was given. */
export function requestIn(work: ManifestWork): VersionRequest {
  const manifest = work.spec?.workload?.manifests?.find(({ kind }) => kind === clusterVersions.kind);
  const { channel, upstream, desiredUpdate } = (manifest as Partial<ClusterVersion> | undefined)?.spec ?? {};
  const { architecture, ...update } = desiredUpdate ?? {};
  return { channel, upstream, ...update, ...(architecture === "" && { architecture }) };
}

function workSpec(
  role: KubeObject,
  content: object,
  updateStrategy: ManifestConfig["updateStrategy"],
  request: VersionRequest,
): WorkSpec {
  const manifest = { ...typeMeta(clusterVersions), metadata: { name: clusterVersionName }, ...content };
  return {
    workload: { manifests: [role, manifest] },
    manifestConfigs: [
      { resourceIdentifier: clusterVersionIdentifier, updateStrategy, feedbackRules: [feedbackRule(paths(request))] },
    ],
    deleteOption: {
      propagationPolicy: "SelectivelyOrphan",
      selectivelyOrphans: { orphaningRules: [clusterVersionIdentifier] },
    },
  };
}

function paths({ version, channel }: VersionRequest): Record<string, string> {
  const conditions = reportedConditions.flatMap((type) =>
    ["status", "reason", "message"].map((field) => [`${type}.${field}`, conditionPath(type, field)]),
  );
  // Users' text goes into a path only if it cannot end the quotation.
  const isPlain = (text: string | undefined): boolean => /^[\w.+-]+$/.test(text ?? "");
  return {
    version: ".status.history[0].version",
    state: ".status.history[0].state",
    verified: ".status.history[0].verified",
    completedVersion: '.status.history[?(@.state=="Completed")].version',
    clusterID: ".spec.clusterID",
    channel: ".spec.channel",
    upstream: ".spec.upstream",
    desiredVersion: ".spec.desiredUpdate.version",
    desiredForce: ".spec.desiredUpdate.force",
    desiredArchitecture: ".spec.desiredUpdate.architecture",
    // Feedback cannot show an empty object, but it can show who owns one.
    updateManager: ".metadata.managedFields[?(@.fieldsV1.f:spec.f:desiredUpdate)].manager",
    firstChannel: ".status.desired.channels[0]",
    ...Object.fromEntries(conditions),
    ...(isPlain(channel) && { listedChannel: `.status.desired.channels[?(@=="${channel}")]` }),
    ...(isPlain(version) && {
      offeredImage: `.status.availableUpdates[?(@.version=="${version}")].image`,
      conditionalImage: `.status.conditionalUpdates[?(@.release.version=="${version}")].release.image`,
    }),
  };
}
