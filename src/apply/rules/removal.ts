import { groupBy } from "../../api/collections.ts";
import type { DeletionOrder } from "../../api/deletion-order.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { groupKind } from "../../api/object.ts";
import type { LiveObject } from "../live/live-object.ts";
import { isProtected } from "../live/live-object.ts";
import type { Holder } from "../shared/holders.ts";
import { sharedStateOf } from "../shared/holders.ts";
import type { Deletion } from "./deletion-order.ts";
import { covers, isGuarded, releasesPrune } from "./deletion-order.ts";
import { isContainer, isSubscription, stageOf, stages } from "./kinds.ts";
import { isSubscriptionMark, markOn } from "./ownership.ts";
import type { PruneGuard } from "./prune-guard.ts";
import { reasonToHold } from "./prune-guard.ts";
import { isHeldBy } from "./shared-convergence.ts";

/** What happens to an object that its owner no longer declares, on every destination. */

export interface RemovalFacts {
  /** It still exists, and is still this owner's. */
  readonly isOurs: boolean;
  /** It must outlive its owner, as when it is marked do-not-delete. */
  readonly isProtected: boolean;
  /** Another owner has applied it too, and keeps it. */
  readonly hasOtherOwner?: boolean;
  /** Why another owner may be about to take it. */
  readonly nextOwner?: string;
}

/** `forget` and `release` end the ownership and leave the cluster as it is. `handOver` waits for the next owner. */
export type Removal = "forget" | "release" | "handOver" | "delete";

export function decideRemoval({ isOurs, isProtected, hasOtherOwner, nextOwner }: RemovalFacts): Removal {
  if (!isOurs) return "forget";
  if (isProtected || hasOtherOwner) return "release";
  return nextOwner === undefined ? "delete" : "handOver";
}

export interface PrunePlan<T> {
  readonly released: readonly T[];
  /** Each with the reason. */
  readonly handedOver: ReadonlyMap<T, string>;
  readonly deletions: readonly T[];
  /** Why the deletions wait for approval, if they do. */
  readonly hold: string | undefined;
  /** They go only because the order released them. */
  readonly usesOrder?: boolean;
  /** Guarded objects that stay, since no order covers them and no one can be asked for one. */
  readonly unordered: readonly T[];
}

/**
 * Sorts the undeclared objects of one owner on one cluster. Every deletion of a declared object is decided here, so
 * a caller that knows of no order cannot delete a guarded object. With a `guard` the caller can ask for approval, and
 * all deletions wait together. Without one, the guarded objects stay and the rest go.
 */
export function planPrune<T extends Deletion>(
  undeclared: readonly T[],
  factsOf: (object: T) => RemovalFacts,
  guard: PruneGuard | undefined,
  order?: DeletionOrder,
): PrunePlan<T> {
  const released: T[] = [];
  const handedOver = new Map<T, string>();
  const deletions: T[] = [];
  for (const object of undeclared) {
    const facts = factsOf(object);
    const removal = decideRemoval(facts);
    if (removal === "release") released.push(object);
    else if (removal === "handOver") handedOver.set(object, facts.nextOwner ?? "");
    else if (removal === "delete") deletions.push(object);
  }
  if (guard)
    return withOrder({ released, handedOver, deletions, hold: reasonToHold(deletions, guard), unordered: [] }, order);
  const byCover = groupBy(deletions, (each) => covers(order, each));
  return {
    released,
    handedOver,
    deletions: byCover.get(true) ?? [],
    hold: undefined,
    unordered: byCover.get(false) ?? [],
  };
}

/** The plan without its hold, if the order releases it. */
function withOrder<T extends Deletion>(plan: PrunePlan<T>, order: DeletionOrder | undefined): PrunePlan<T> {
  return plan.hold && releasesPrune(order, plan.deletions) ? { ...plan, hold: undefined, usesOrder: true } : plan;
}

/** The facts about an object that has a single owner, whose mark is `owner`. */
export function soleOwnerFacts(entry: InventoryEntry, live: LiveObject | undefined, owner: string): RemovalFacts {
  if (!live || live.deleting || live.owner !== owner) return { isOurs: false, isProtected: false };
  return {
    // A different UID is still ours if we made it and stopped before recording that; a copy of our mark is not enough.
    isOurs: live.uid === entry.uid || live.appliedByUs,
    isProtected: live.doNotDelete || (live.inTopology && isSubscriptionMark(owner)),
    hasOtherOwner: Boolean(live.shared?.holders.length),
  };
}

/** The facts about an object that ManifestWorks hold by owner references. */
export function holderFacts(
  entry: InventoryEntry,
  live: LiveObject | undefined,
  holder: Holder,
  isOrphaned: boolean,
): RemovalFacts {
  if (!live || !isHeldBy(live, holder)) return { isOurs: false, isProtected: false };
  // A copy that someone made carries our reference too. It is released, or the garbage collector would take it later.
  const isCopy =
    entry.uid !== undefined && entry.uid !== live.uid && Object.keys(live.shared?.fields ?? {}).length === 0;
  return {
    isOurs: true,
    isProtected: isOrphaned || isCopy || live.doNotDelete,
    hasOtherOwner: (live.shared?.holders.length ?? 0) > 1 || live.hasSoleOwner,
  };
}

/** Whether an object keeps `owner` from deleting the Namespace or the CRD that it is in. */
export function protectsContainer(object: KubeObject, ref: ObjectRef, owner: string): boolean {
  const { deletionTimestamp, ownerReferences } = object.metadata;
  if (deletionTimestamp) return false;
  // Controllers copy their objects' annotations to the dependents they make, as a Deployment does to its ReplicaSets.
  const mark = markOn(object);
  const isCopy = ownerReferences?.some(({ controller }) => controller) && mark === owner;
  // Whatever a work has written and not deleted is either still wanted or orphaned on purpose.
  const isShared = sharedStateOf(object) !== undefined;
  return isSubscription(ref) || isProtected(object) || isShared || (mark !== undefined && !isCopy);
}

/** Whether an object in a Namespace or of a CRD is a loss of its own, and not something that Kubernetes derives. */
export function countsInCascade({ metadata }: KubeObject, deletion: Deletion): boolean {
  if (metadata.deletionTimestamp) return false;
  if (isGuarded(deletion)) return true;
  const { ref } = deletion;
  const isDerived = groupKind(ref) === "Endpoints" || inEveryNamespace.includes(`${groupKind(ref)}/${ref.name}`);
  return !isDerived && !metadata.ownerReferences?.length;
}

const inEveryNamespace = ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt", "ConfigMap/openshift-service-ca.crt"];

/** Batches to delete one after another: the reverse of the order of applying, with Namespaces and CRDs last. */
export function inDeletionOrder<T>(objects: readonly T[], entryOf: (object: T) => InventoryEntry): T[][] {
  const rankOf = (entry: InventoryEntry): number =>
    isContainer(entry) ? Number.MIN_SAFE_INTEGER : (entry.wave ?? 0) * Object.keys(stages).length + stageOf(entry);
  const batches = groupBy(objects, (object) => rankOf(entryOf(object)));
  return [...batches].sort(([a], [b]) => b - a).map(([, batch]) => batch);
}
