import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { isTopologyOwned } from "../../api/topology/keys.ts";
import {
  entriesOf,
  fingerprint,
  hasAppliedReplicas,
  hasOurFields,
  isFormerApplier,
  lastEditor,
  markedFields,
  ownsMark,
} from "../fields/managed-fields.ts";
import type { CustomRule } from "../rules/custom-health.ts";
import { guardsItself } from "../rules/deletion-order.ts";
import { healthOf } from "../rules/health.ts";
import type { Health } from "../rules/health-checks.ts";
import { hasKeepMark } from "../rules/keep-marks.ts";
import { markOn, reconcileOptionOf } from "../rules/ownership.ts";
import { type NamespaceSettings, namespaceSettingsOf } from "../rules/shared-namespace.ts";
import { type SharedState, sharedStateOf } from "../shared/holders.ts";

/** All that the pipeline remembers of an object in the cluster. It holds none of the object's content. */
export interface LiveObject {
  readonly uid: string;
  readonly resourceVersion: string;
  /** The ownership mark. */
  readonly owner: string | undefined;
  /** We have applied this very object, as opposed to someone having copied our mark onto it. */
  readonly appliedByUs: boolean;
  /** We wrote its ownership mark for a single owner, as opposed to for a ManifestWork that carries a mark. */
  readonly hasSoleOwner: boolean;
  /** Its owner's reconcile-option takes objects from others, so taking this one would start a fight. */
  readonly overrules: boolean;
  readonly deleting: boolean;
  readonly deletedAt?: string;
  /** Absent if it has none. */
  readonly finalizers?: readonly string[];
  readonly doNotDelete: boolean;
  /** It has the annotation `fleetsync.io/guard`, or would take its claims with it. */
  readonly isGuarded: boolean;
  /** It is part of a Cluster API topology, whose controller decides when it goes. */
  readonly inTopology: boolean;
  readonly fields: string;
  readonly lastEditor: string | undefined;
  /** Flux or Argo CD still owns fields, which would therefore outlast their removal from Git. */
  readonly hasFormerApplier: boolean;
  readonly hasAppliedReplicas: boolean;
  /** The record of the lists that were last applied empty. */
  readonly emptyLists: string | undefined;
  /** For a Namespace: what its owner declares. */
  readonly namespaceSettings: NamespaceSettings | undefined;
  readonly health: Health;
  /** Present once any work has written or claimed the object. */
  readonly shared: SharedState | undefined;
}

export function summarize(object: KubeObject, expectsConditions: boolean, custom?: CustomRule): LiveObject {
  const { uid = "", resourceVersion = "", deletionTimestamp, finalizers, annotations: marks } = object.metadata;
  return {
    uid,
    resourceVersion,
    owner: markOn(object),
    appliedByUs: hasOurFields(object),
    hasSoleOwner: ownsMark(object),
    overrules: reconcileOptionOf(marks) !== "merge",
    deleting: deletionTimestamp !== undefined,
    deletedAt: deletionTimestamp,
    finalizers: finalizers?.length ? finalizers : undefined,
    doNotDelete: isProtected(object),
    isGuarded: guardsItself(object),
    inTopology: isTopologyOwned(object),
    fields: fingerprint(object),
    lastEditor: lastEditor(object),
    hasFormerApplier: entriesOf(object).some((entry) => isFormerApplier(entry, object)),
    hasAppliedReplicas: hasAppliedReplicas(object),
    emptyLists: marks?.[annotations.emptyLists],
    namespaceSettings: namespaceSettingsOf(object, markedFields(object)),
    health: healthOf(object, expectsConditions, custom),
    shared: sharedStateOf(object),
  };
}

export function isProtected(object: KubeObject): boolean {
  return hasKeepMark(object);
}

/** Whether a change could alter what the object's owner decides or reports. */
export function mattersToOwner(before: LiveObject | undefined, after: LiveObject | undefined): boolean {
  if (!before || !after) return true;
  const watched = ["uid", "owner", "deleting", "doNotDelete", "isGuarded", "fields"] as const;
  return (
    watched.some((field) => before[field] !== after[field]) ||
    before.health.state !== after.health.state ||
    before.health.message !== after.health.message
  );
}
