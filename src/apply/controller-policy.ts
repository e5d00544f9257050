import type { InventoryOwner } from "../api/inventory.ts";
import type { KubeClient } from "../kube/client.ts";
import { markOf } from "./owner.ts";
import type { Policy, PruneOrder } from "./policy.ts";

/** For objects that a controller of ours computes: they go where they say, adopt what is unowned, and heal. */
export function controllerPolicy(owner: InventoryOwner, client: KubeClient): Policy {
  return {
    owner: markOf(owner),
    client,
    drift: "repair",
    place: ({ metadata }, { namespaced }) => ({ namespace: namespaced ? metadata.namespace || owner.namespace : "" }),
    refuseTakeover: async (_declared, live) => live.owner && `it belongs to ${live.owner}`,
    refuseDeletion: () => undefined,
  };
}

/** A controller's deletions follow from API objects that it has read in full, so none is held for approval. */
export const pruneFreely: PruneOrder = { findSuccessors: async () => new Map() };
