import { groupBy } from "../../api/collections.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import type { LiveObject } from "../live/live-object.ts";
import { isProtected } from "../live/live-object.ts";
import type { Holder } from "../shared/holders.ts";
import { sharedStateOf } from "../shared/holders.ts";
import { isContainer, isSubscription, stageOf, stages } from "./kinds.ts";
import { isSubscriptionMark, markOn } from "./ownership.ts";
import type { Deletion, PruneLimit } from "./prune-guard.ts";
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
}

/** Sorts the undeclared objects of one owner on one cluster. Without a guard, nothing is held. */
export function planPrune<T extends { readonly ref: ObjectRef }>(
  undeclared: readonly T[],
  factsOf: (object: T) => RemovalFacts,
  guard: (Omit<Deletion, "refs"> & { readonly limit: PruneLimit | undefined }) | undefined,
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
  const hold = guard && reasonToHold({ ...guard, refs: deletions.map(({ ref }) => ref) }, guard.limit);
  return { released, handedOver, deletions, hold };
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

/** Batches to delete one after another: the reverse of the order of applying, with Namespaces and CRDs last. */
export function inDeletionOrder<T>(objects: readonly T[], entryOf: (object: T) => InventoryEntry): T[][] {
  const rankOf = (entry: InventoryEntry): number =>
    isContainer(entry) ? Number.MIN_SAFE_INTEGER : (entry.wave ?? 0) * Object.keys(stages).length + stageOf(entry);
  const batches = groupBy(objects, (object) => rankOf(entryOf(object)));
  return [...batches].sort(([a], [b]) => b - a).map(([, batch]) => batch);
}
