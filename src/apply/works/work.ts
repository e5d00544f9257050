import { z } from "zod";
import { findCondition } from "../../api/conditions.ts";
import { valueAt } from "../../api/field-path.ts";
import { releaseRecord } from "../../api/inventory.ts";
import { parseStored } from "../../api/json.ts";
import { annotations, fieldManager } from "../../api/keys.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import { lingeringCondition, workFinalizers } from "../../api/work/keys.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { LingeringObject } from "../result.ts";
import { HealthRules } from "../rules/custom-health.ts";
import { findWorst, healthStateOf } from "../rules/health.ts";
import type { Health } from "../rules/health-checks.ts";
import { lacksFeedback } from "./feedback.ts";
import { remoteKind } from "./remote-kind.ts";
import { WorkManifest } from "./work-manifest.ts";
import { type ObjectFacts, type ObjectStatus, pending, readClusterScopedKinds, readReport } from "./work-status.ts";
import { type WorkVersion, workVersion } from "./work-version.ts";

/** Raised whenever an older release could misread what a newer one stores. */
export const workAnnotationFormat = 1;

/** What the last write to a work was working towards. The newest among a cluster's works counts. */
const workProgress = z.object({
  at: z.number(),
  revision: z.string(),
  /** The digest of the cluster's DesiredObjects. */
  consignment: z.string(),
  rollout: z.string(),
  /** When the rollout reached this cluster. */
  startedAt: z.number(),
  /** Something had failed there before that. */
  wasFailing: z.boolean(),
  /** How many objects there were when pruning last finished. */
  size: z.number(),
  /** See `releases.ts`. */
  releases: z.record(z.string(), releaseRecord).optional(),
  /** See `config-users.ts`. */
  formerUsers: z.record(z.string(), z.array(z.string())).optional(),
});

/** The JSON in a work's annotation `fleetsync.io/shipment`. These keys are stored, so they cannot be renamed. */
const workAnnotation = z.object({
  format: z.literal(workAnnotationFormat),
  owner: z.string(),
  index: z.int(),
  kinds: z.record(z.string(), remoteKind),
  /** The checksum of the manifests as they were written. */
  seal: z.string(),
  stamp: workProgress,
  earlier: workVersion.shape.earlier,
});

export type WorkProgress = z.infer<typeof workProgress>;
export type WorkAnnotation = z.infer<typeof workAnnotation>;

/** The account on the managed cluster whose rights limit a work. */
export interface WorkExecutor {
  readonly namespace: string;
  readonly name: string;
}

/** One of the ManifestWorks that together carry an owner's objects to one cluster. */
export interface Work {
  readonly cluster: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation: number | undefined;
  readonly owner: string;
  /** Its place among the owner's works on this cluster. */
  readonly index: number;
  /** Absent if the annotation is damaged, or is of a later format. Such a work is left alone. */
  readonly progress: WorkProgress | undefined;
  readonly version?: WorkVersion;
  /** By `refKey`. */
  readonly manifests: ReadonlyMap<string, WorkManifest>;
  /** The keys of the manifests that have an orphaning rule. Absent if the whole work is orphaned. */
  readonly orphaned?: ReadonlySet<string>;
  readonly executor: WorkExecutor | undefined;
  readonly isDeleting: boolean;
  readonly deletedAt?: string;
  /** Someone else has written its content, or a restore has brought back a version that its agent refuses. */
  readonly isEdited: boolean;
  readonly hasAgent: boolean;
  /** The objects that are not applied and healthy, by `refKey`. Undefined until the agent reports on this generation. */
  readonly unready: ReadonlyMap<string, ObjectStatus> | undefined;
  /** Objects that left it are still on the cluster. OCM's agent does not report that. */
  readonly lingering?: Omit<LingeringObject, "ref">;
  /** What the agent's report on this generation says about the next write of an object, by `refKey`. */
  readonly facts?: ReadonlyMap<string, ObjectFacts>;
  /** By `groupKind`: the kinds in it that are known to have no namespace. */
  readonly clusterScopedKinds?: readonly string[];
  /** It has the Complete rule, and so holds one Job and nothing else. */
  readonly runsOnce?: boolean;
  /** It asks its agent for less than a health rule needs. */
  readonly lacksFeedback?: boolean;
}

/** `intern` lets works with the same objects, as most in a fleet are, hold one copy of each. */
export function readWork(
  work: ManifestWork,
  earlier: Work | undefined,
  intern: (manifest: WorkManifest) => WorkManifest,
  rules = HealthRules.none,
): Work {
  const { name, namespace = "", uid = "", resourceVersion = "", generation, ...metadata } = work.metadata;
  const stated = parseStored(workAnnotation, metadata.annotations?.[annotations.shipment]);
  const unreadable: Work = {
    cluster: namespace,
    name,
    uid,
    resourceVersion,
    generation,
    owner: stated?.owner ?? metadata.annotations?.[annotations.hostingSubscription] ?? "",
    index: 0,
    progress: undefined,
    manifests: new Map(),
    executor: work.spec?.executor?.subject?.serviceAccount,
    isDeleting: metadata.deletionTimestamp !== undefined,
    deletedAt: metadata.deletionTimestamp,
    isEdited: false,
    hasAgent: metadata.finalizers?.includes(workFinalizers.work) ?? false,
    unready: undefined,
  };
  if (!stated) return unreadable;
  try {
    const isSameSpec =
      earlier?.uid === uid && earlier.generation === generation && earlier.progress?.at === stated.stamp.at;
    const manifests = isSameSpec ? earlier.manifests : readManifests(work, stated, intern);
    // Both are needed: a restored backup has another writer too, and the checksum changes if the server tidies a body.
    const isEdited = hasOtherWriter(work) && WorkManifest.checksum([...manifests.values()]) !== stated.seal;
    const { index, stamp: progress } = stated;
    const oneOfEachKind = new Map(Array.from(manifests.values(), (each) => [groupKind(each.ref), each]));
    const lacking = new Set(
      [...oneOfEachKind].flatMap(([kind, each]) => (lacksFeedback(work, each, rules) ? [kind] : [])),
    );
    return {
      ...unreadable,
      ...readReport(work, manifests, rules, lacking),
      lacksFeedback: lacking.size > 0 || undefined,
      lingering: lingeringIn(work),
      index,
      progress,
      manifests,
      version: versionIn(stated),
      isEdited: isEdited || isRefusedAsOlder(work),
      orphaned: readOrphaned(work, manifests),
      clusterScopedKinds: readClusterScopedKinds(work, stated.kinds),
      runsOnce: work.spec?.manifestConfigs?.some(({ conditionRules }) => conditionRules?.length),
    };
  } catch {
    // An agent can write to its own works, and what it writes must not stop the other clusters'.
    return unreadable;
  }
}

/** Undefined for a work that no Subscription wrote. */
export function versionOf({ metadata }: ManifestWork): WorkVersion | undefined {
  const stated = parseStored(workAnnotation, metadata.annotations?.[annotations.shipment]);
  return stated && versionIn(stated);
}

function versionIn({ stamp: { at }, earlier }: WorkAnnotation): WorkVersion {
  return { at, earlier };
}

function lingeringIn({ metadata, status }: ManifestWork): Work["lingering"] {
  const found = findCondition(status?.conditions, lingeringCondition);
  if (found?.status !== "True" || found.observedGeneration !== metadata.generation) return undefined;
  const reason = found.reason === "DeletionStuck" ? "DeletionStuck" : "Terminating";
  return { reason, message: truncate(found.message, 1000) };
}

function isRefusedAsOlder({ metadata, status }: ManifestWork): boolean {
  const applied = findCondition(status?.conditions, "Applied");
  return applied?.reason === "WorkOutdated" && applied.observedGeneration === metadata.generation;
}

function readOrphaned({ spec }: ManifestWork, manifests: Work["manifests"]): Work["orphaned"] {
  const { propagationPolicy, selectivelyOrphans } = spec?.deleteOption ?? {};
  if (propagationPolicy === "Orphan") return undefined;
  const rules = propagationPolicy === "SelectivelyOrphan" ? (selectivelyOrphans?.orphaningRules ?? []) : [];
  const hasRule = ({ ref, kind }: WorkManifest): boolean =>
    rules.some(
      ({ group = "", resource, namespace = "", name }) =>
        name === ref.name && namespace === ref.namespace && group === ref.group && kind.plurals.includes(resource),
    );
  return new Set([...manifests.values()].filter(hasRule).map(({ key }) => key));
}

function hasOtherWriter({ metadata }: ManifestWork): boolean {
  return (metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) => manager !== fieldManager && valueAt(fieldsV1, ["f:spec", "f:workload", "f:manifests"]),
  );
}

function readManifests(
  { spec }: ManifestWork,
  { kinds }: WorkAnnotation,
  intern: (manifest: WorkManifest) => WorkManifest,
): Work["manifests"] {
  const unknown = { plurals: [], hasStatus: false, expectsConditions: false };
  const bodies = (spec?.workload?.manifests ?? []) as KubeObject[];
  const manifests = bodies.map((body) => intern(new WorkManifest(body, kinds[groupKind(refOf(body))] ?? unknown)));
  return new Map(manifests.map((manifest) => [manifest.key, manifest]));
}

/** Undefined means that the object is applied and healthy. */
export function statusIn({ unready }: Work, key: string): ObjectStatus | undefined {
  return unready ? unready.get(key) : pending;
}

export function isApplied(status: ObjectStatus | undefined): boolean {
  return status?.state !== "Pending" && status?.state !== "Rejected";
}

export function manifestsOf(works: readonly Work[]): WorkManifest[] {
  return works.flatMap(({ manifests }) => [...manifests.values()]);
}

export function newestProgress(works: readonly Work[]): WorkProgress | undefined {
  return works.reduce<WorkProgress | undefined>(
    (newest, { progress }) => (progress && progress.at > (newest?.at ?? -1) ? progress : newest),
    undefined,
  );
}

/** The health of whatever a cluster has been sent, be that the newest revision or not. */
export function healthOfWorks(works: readonly Work[]): Health["state"] {
  if (works.length === 0) return "Unknown";
  return healthOfStatuses(works.flatMap(({ unready }) => [...(unready?.values() ?? [pending])]));
}

export function healthOfStatuses(statuses: readonly ObjectStatus[]): Health["state"] {
  const reasons = {
    Failed: "Failed",
    Progressing: "Progressing",
    Pending: "Progressing",
    Rejected: "NotApplied",
    Unknown: "NoStatus",
  } as const;
  return healthStateOf(findWorst(statuses, ({ state }) => reasons[state])?.reason);
}
