import { cached } from "../../api/collections.ts";
import type { DeletionOrder } from "../../api/deletion-order.ts";
import { valueAt } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { groupKind, refKey } from "../../api/object.ts";
import { isSubscription, rulesFor } from "./kinds.ts";

/**
 * Data goes only by name: a guarded object is deleted only under an order that covers it. An order comes from an
 * approval that listed the object, or from a user's deletion of the Subscription that declares it.
 */

/** An object that would be deleted. */
export interface Deletion {
  readonly ref: ObjectRef;
  /** By its own content or by `--guarded-kind`. The built-in kinds are guarded without this. */
  readonly isGuarded?: boolean;
  /** The managed cluster that it is on. Absent for the cluster of whatever lists it. */
  readonly cluster?: string;
  /** What would go with it: the objects in a Namespace, of a CRD, or of a Subscription. */
  readonly cascade?: readonly Deletion[];
}

export function isGuarded(deletion: Deletion): boolean {
  return deletion.isGuarded === true || rulesFor(deletion.ref).guarded === true;
}

/** Any value but "false" guards, so that a slip such as "yes" loses nothing. */
export function hasGuardMark({ metadata }: KubeObject): boolean {
  return String(metadata.annotations?.[annotations.guard] ?? "false").toLowerCase() !== "false";
}

/** Whether an object's own content guards it: its annotation or, without one, that Kubernetes deletes claims with it. */
export function guardsItself(object: KubeObject): boolean {
  if (object.metadata.annotations?.[annotations.guard] !== undefined) return hasGuardMark(object);
  return valueAt(object, ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"]) === "Delete";
}

/** Whether `--guarded-kind` names a kind, as `Kind` or `Kind.group`. */
export function isGuardedKind(kind: Pick<ObjectRef, "group" | "kind">, guardedKinds: readonly string[] = []): boolean {
  return guardedKinds.some((name) => name === kind.kind || name === groupKind(kind));
}

/** What an approval calls an object by. It changes with the cascade, so an approval never covers more than it listed. */
export function nameOf({ ref, cascade = [] }: Deletion): string {
  return shortHash([refKey(ref), cascade.map((each) => `${each.cluster ?? ""} ${nameOf(each)}`).sort()]);
}

/** What an approval calls a cluster by, if that is to lose all of a Subscription's objects. */
export function nameOfCluster(cluster: string): string {
  return shortHash(["cluster", cluster]);
}

/** An approval has this name if it listed objects that are no longer declared, and not only clusters that leave. */
export const pruneName = "prune";

export function namesOf(deletions: readonly Deletion[]): string[] {
  return [...new Set(deletions.filter(isGuarded).map(nameOf))];
}

export function covers(order: DeletionOrder | undefined, deletion: Deletion): boolean {
  if (!isGuarded(deletion) || lists(order, nameOf(deletion))) return true;
  const { ref, cascade = [] } = deletion;
  if (order?.scope === "Revision") return cascade.length === 0;
  // A Subscription that is deleted without names keeps its guarded objects, which a Namespace or a CRD cannot do.
  return order?.scope === "Subscription" && (isSubscription(ref) || !cascade.some(isGuarded));
}

/** Whether an order ends the hold on a prune. All of its deletions go, or none. */
export function releasesPrune(order: DeletionOrder | undefined, deletions: readonly Deletion[]): boolean {
  return (order?.scope !== undefined || lists(order, pruneName)) && deletions.every((each) => covers(order, each));
}

/** The order for a cluster that loses every object. No revision asks for that, so an approval must have listed it. */
export function orderForCluster(order: DeletionOrder | undefined, cluster: string): DeletionOrder | undefined {
  if (order?.scope === "Subscription") return order;
  return order && lists(order, nameOfCluster(cluster)) ? { source: order.source, names: order.names } : undefined;
}

/** The annotation for a Subscription that fleetsync is about to delete. It tells that from a user's own deletion. */
export function cascadeMarkOf(order: DeletionOrder | undefined, subscription: Deletion): Record<string, string> {
  const cascade = lists(order, nameOf(subscription)) ? (subscription.cascade ?? []) : [];
  const clusters = new Set(cascade.flatMap(({ cluster }) => cluster ?? []));
  return { [annotations.approvedCascade]: [...namesOf(cascade), ...Array.from(clusters, nameOfCluster)].join(" ") };
}

/** How the log names the order behind a deletion. */
export function describeOrder(order: DeletionOrder | undefined): string {
  return order?.source ?? "none";
}

const nameSets = new WeakMap<readonly string[], ReadonlySet<string>>();

function lists(order: DeletionOrder | undefined, name: string): boolean {
  return order !== undefined && cached(nameSets, order.names, (names) => new Set(names)).has(name);
}

function shortHash(value: unknown): string {
  return digestOf(value).slice(0, 10);
}
