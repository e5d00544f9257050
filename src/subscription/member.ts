import type { InventoryOwner } from "../api/inventory.ts";
import { fullName, type ObjectRef } from "../api/object.ts";
import type { Subscription } from "../api/subscription.ts";
import type { FleetDelivery } from "./fleet/delivery.ts";
import type { Reporter } from "./reporter.ts";
import type { Attempt, Candidate, Tracker } from "./tracker.ts";
import type { Rights } from "./trust.ts";

/** What this process remembers of one Subscription between syncs. All of it can be rebuilt after a restart. */
export interface Member {
  readonly tracker: Tracker;
  readonly reporter: Reporter;
  subscription: Subscription;
  rights: Rights;
  /** The last good revision, to which the cluster is held. */
  enforced?: Candidate;
  /** What was enforced before that. */
  superseded?: Candidate;
  /** The attempt after which the last good revision was last looked for in the cache or on the server. */
  restoredAfter?: Attempt;
  /** The attempt for which the Subscription is Ready, if it is. */
  readyFor?: Attempt;
  /** Its last result depends on another Subscription: a conflict, a handover or a dependency. */
  waitsOnOthers?: boolean;
  hasCheckedForOcm?: boolean;
  /** Present from when it first has to do with managed clusters. */
  fleet?: FleetDelivery;
  /** How it was deleted, if we saw that happen. */
  deletion?: "orphan" | "cascade";
}

export function keyOf({ subscription }: Member): string {
  return fullName(subscription.metadata);
}

export function inventoryOwner({ metadata }: Subscription): InventoryOwner {
  return { kind: "Subscription", namespace: metadata.namespace ?? "", name: metadata.name };
}

/** Whether a candidate of this member's puts an object at exactly this identity. */
export function declares({ rights }: Member, candidate: Candidate | undefined, ref: ObjectRef): boolean {
  return (candidate?.rendering.named(ref) ?? []).some(({ object }) => {
    const placement = rights.place(object, { ...ref, namespaced: ref.namespace !== "" });
    return "namespace" in placement && placement.namespace === ref.namespace;
  });
}
