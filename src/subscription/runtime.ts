import type { InventoryOwner } from "../api/inventory.ts";
import { fullName, type ObjectRef } from "../api/object.ts";
import type { Subscription } from "../api/subscription.ts";
import type { FleetDelivery } from "./fleet/destination.ts";
import type { Rights } from "./ownership/trust.ts";
import type { ReadResult, RenderedRevision, Tracker } from "./source/tracker.ts";
import type { Reporter } from "./status/reporter.ts";

/** What this process remembers of one Subscription between syncs. All of it can be rebuilt after a restart. */
export interface Member {
  readonly tracker: Tracker;
  readonly reporter: Reporter;
  subscription: Subscription;
  rights: Rights;
  /** The last good revision, to which the cluster is held. */
  enforced?: RenderedRevision;
  /** What was enforced before that. */
  superseded?: RenderedRevision;
  /** The attempt after which the last good revision was last looked for in the cache or on the server. */
  restoredAfter?: ReadResult;
  /** The attempt for which the Subscription is Ready, if it is. */
  readyFor?: ReadResult;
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
export function declares({ rights }: Member, candidate: RenderedRevision | undefined, ref: ObjectRef): boolean {
  return (candidate?.rendering.named(ref) ?? []).some(({ object }) => {
    const placement = rights.place(object, { ...ref, namespaced: ref.namespace !== "" });
    return "namespace" in placement && placement.namespace === ref.namespace;
  });
}
