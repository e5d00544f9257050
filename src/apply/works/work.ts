import { z } from "zod";
import { findCondition } from "../../api/conditions.ts";
import { valueAt } from "../../api/field-path.ts";
import { annotations, fieldManager } from "../../api/keys.ts";
import { groupKind, type KubeObject, refOf } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import { workFinalizers } from "../../api/work/keys.ts";
import type { ManifestStatus, ManifestWork } from "../../api/work/manifest-work.ts";
import type { Health } from "../rules/health.ts";
import type { Executor } from "./desired-objects.ts";
import { healthFrom } from "./feedback.ts";
import { remoteKind } from "./remote-kind.ts";
import { sealOf, unwrap, type WorkManifest } from "./work-manifest.ts";

/** Raised whenever an older release could misread what a newer one stores. */
export const shipmentFormat = 1;

/** What the write that last touched a work was working towards. The newest among a cluster's works counts. */
const stamp = z.object({
  at: z.number(),
  revision: z.string(),
  consignment: z.string(),
  rollout: z.string(),
  startedAt: z.number(),
  /** Something had failed there before that start. */
  wasFailing: z.boolean(),
  /** How many objects there were when pruning last finished. */
  size: z.number(),
});

const label = z.object({
  format: z.literal(shipmentFormat),
  owner: z.string(),
  index: z.int(),
  kinds: z.record(z.string(), remoteKind),
  /** A hash of the manifests as they were written. */
  seal: z.string(),
  stamp,
});

export type WorkProgress = z.infer<typeof stamp>;
export type WorkAnnotation = z.infer<typeof label>;

/** What keeps one object from being applied and healthy. */
export interface ObjectStatus {
  readonly state: "Pending" | "Rejected" | Exclude<Health["state"], "Healthy">;
  readonly message: string;
}

/** One of the ManifestWorks that together carry an owner's objects to one cluster. */
export interface Work {
  readonly cluster: string;
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation: number | undefined;
  readonly owner: string;
  /** Absent if the annotation is damaged, or is of a later format. Such a work is left alone. */
  readonly label: Pick<WorkAnnotation, "index" | "stamp"> | undefined;
  readonly parcels: ReadonlyMap<string, WorkManifest>;
  readonly executor: Executor | undefined;
  readonly isDeleting: boolean;
  /** Someone else has written its content. */
  readonly isEdited: boolean;
  readonly hasAgent: boolean;
  /** By parcel key. Undefined until the agent has answered this generation. */
  readonly troubles: ReadonlyMap<string, ObjectStatus> | undefined;
}

/** `share` lets works with the same objects, as most in a fleet are, hold one copy of each. */
export function readWork(
  work: ManifestWork,
  earlier: Work | undefined,
  share: (parcel: WorkManifest) => WorkManifest,
): Work {
  const { name, namespace = "", uid = "", resourceVersion = "", generation, ...metadata } = work.metadata;
  const stated = parseLabel(metadata.annotations?.[annotations.shipment]);
  const unreadable: Work = {
    cluster: namespace,
    name,
    uid,
    resourceVersion,
    generation,
    owner: stated?.owner ?? metadata.annotations?.[annotations.hostingSubscription] ?? "",
    label: undefined,
    parcels: new Map(),
    executor: work.spec?.executor?.subject?.serviceAccount,
    isDeleting: metadata.deletionTimestamp !== undefined,
    isEdited: false,
    hasAgent: metadata.finalizers?.includes(workFinalizers.work) ?? false,
    troubles: undefined,
  };
  if (!stated) return unreadable;
  try {
    const isSameSpec = earlier?.uid === uid && earlier.generation === generation && earlier.label;
    const parcels = isSameSpec ? earlier.parcels : parcelsIn(work, stated, share);
    // Neither sign is enough alone: a restored backup has another writer, and the server may tidy what we sent.
    const isEdited = hasOtherWriter(work) && sealOf([...parcels.values()]) !== stated.seal;
    const { index, stamp } = stated;
    return { ...unreadable, label: { index, stamp }, parcels, isEdited, troubles: troublesIn(work, parcels) };
  } catch {
    // An agent can write to its own works, and what it writes must not stop the other clusters'.
    return unreadable;
  }
}

function hasOtherWriter({ metadata }: ManifestWork): boolean {
  return (metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) => manager !== fieldManager && valueAt(fieldsV1, ["f:spec", "f:workload", "f:manifests"]),
  );
}

function parseLabel(text: string | undefined): WorkAnnotation | undefined {
  try {
    return label.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}

function parcelsIn(
  { spec }: ManifestWork,
  stated: WorkAnnotation,
  share: (parcel: WorkManifest) => WorkManifest,
): Map<string, WorkManifest> {
  const unknown = { plurals: [], hasStatus: false, expectsConditions: false };
  const bodies = (spec?.workload?.manifests ?? []) as KubeObject[];
  const parcels = bodies.map((body) => share(unwrap(body, stated.kinds[groupKind(refOf(body))] ?? unknown)));
  return new Map(parcels.map((parcel) => [parcel.key, parcel]));
}

function troublesIn({ metadata, status }: ManifestWork, parcels: Work["parcels"]): Work["troubles"] {
  const applied = findCondition(status?.conditions, "Applied");
  if (!applied || applied.observedGeneration !== metadata.generation) return undefined;
  const answers = new Map(status?.resourceStatus?.manifests?.map((each) => [each.resourceMeta.ordinal, each]));
  const troubles = new Map<string, ObjectStatus>();
  for (const [ordinal, parcel] of [...parcels.values()].entries()) {
    const trouble = troubleOf(parcel, answers.get(ordinal));
    if (trouble) troubles.set(parcel.key, trouble);
  }
  // As when the work as a whole is refused, or an object that left it cannot be deleted.
  const [first] = parcels.keys();
  if (first && applied.status === "False" && ![...troubles.values()].some(({ state }) => state === "Rejected"))
    troubles.set(first, { state: "Rejected", message: truncate(applied.message, 500) });
  return troubles;
}

export const unanswered: ObjectStatus = { state: "Pending", message: "the agent has not yet applied it" };

function troubleOf(parcel: WorkManifest, answer: ManifestStatus | undefined): ObjectStatus | undefined {
  const applied = findCondition(answer?.conditions, "Applied");
  if (!answer || !applied) return unanswered;
  if (applied.status !== "True")
    return { state: "Rejected", message: truncate(applied.message.replace(/^Failed to apply manifest: /, ""), 500) };
  const { resource } = answer.resourceMeta;
  if (resource && !parcel.kind.plurals.includes(resource)) {
    const message = `the hub does not know that its kind is served as "${resource}"; add the CRD to this Subscription or to the hub`;
    return { state: "Rejected", message };
  }
  const { state, message } = healthFrom(parcel, answer.statusFeedback?.values ?? []);
  return state === "Healthy" ? undefined : { state, message };
}

export function troubleIn({ troubles }: Work, key: string): ObjectStatus | undefined {
  return troubles ? troubles.get(key) : unanswered;
}

export function isApplied(trouble: ObjectStatus | undefined): boolean {
  return trouble?.state !== "Pending" && trouble?.state !== "Rejected";
}

export function newestStamp(parts: readonly Work[]): WorkProgress | undefined {
  return parts.reduce<WorkProgress | undefined>(
    (newest, { label: each }) => (each && each.stamp.at > (newest?.at ?? -1) ? each.stamp : newest),
    undefined,
  );
}
