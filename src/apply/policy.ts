import type { DeletionOrder } from "../api/deletion-order.ts";
import type { InventoryOwner } from "../api/inventory.ts";
import type { KubeObject, ObjectRef, Resource } from "../api/object.ts";
import type { KubeClient } from "../kube/client.ts";
import type { LiveObject } from "./live/live-object.ts";
import type { Declared } from "./rules/declaration.ts";
import type { Deletion } from "./rules/deletion-order.ts";
import { markOf } from "./rules/ownership.ts";
import type { PruneLimit } from "./rules/prune-guard.ts";
import type { Sharing } from "./shared/sharing.ts";
import type { DeletionContext } from "./sync/delete.ts";

/** What differs between the pipeline's callers. */
export interface Policy {
  /** The ownership mark that goes on every object. */
  readonly owner: string;
  /** Whose rights the reads and writes use. */
  readonly client: KubeClient;
  readonly drift: "repair" | "report";
  /** The owner is on the hub, and an agent applies for it. */
  readonly isDelivered?: boolean;
  /** Whoever wrote the manifests reads the outcome, and must learn nothing of the secret values that are stored. */
  readonly hidesSecrets?: boolean;
  /** The kinds that are guarded beside the built-in ones. */
  readonly guardedKinds?: readonly string[];
  /** For the log of a deletion that is no prune. */
  readonly context?: DeletionContext;
  /** Present for an owner that may share objects with others of its kind, in place of the rule of one owner. */
  readonly sharing?: Sharing;
  /** The namespace that an object goes to (empty if it is cluster-scoped), or why it may not be applied. */
  place(object: KubeObject, resource: Resource): { namespace: string } | { refusal: string };
  /** Why an existing object that lacks our mark may not be taken. Undefined allows it. */
  refuseTakeover(declared: Declared, live: LiveObject): Promise<string | undefined>;
  /** The labels of the Subscription with this mark, if it is known. */
  labelsOf?(mark: string): Readonly<Record<string, string>> | undefined;
  /** Why an object that the owner once applied is now beyond its rights. Such an object is left where it is. */
  refuseDeletion(ref: ObjectRef): string | undefined;
}

/** Permission to delete what is no longer declared. */
export interface PruneOptions {
  /** Present if the caller can ask for approval. Without it no deletion is too large, and guarded objects just stay. */
  readonly guard?: { readonly limit: PruneLimit | undefined };
  /** Without this, no guarded object is deleted. */
  readonly order?: DeletionOrder;
  /** For the log. */
  readonly context?: DeletionContext;
  /** What would go with a Subscription. Without this nothing is listed, so its guarded objects stay. */
  findCascade?(subscription: ObjectRef): Promise<readonly Deletion[]>;
  /** For a preview: told why a Namespace's or a CRD's contents cannot be listed. Unless it throws, they count as none. */
  onUnlisted?(container: ObjectRef, error: unknown): void;
  /** If present, only these objects are deleted. The others are reported, for someone else to decide on. */
  isPermitted?(key: string): boolean;
  /** Which of these objects another owner may want, by `refKey`, each with the reason. Those are left in place. */
  findNextOwners(refs: readonly ObjectRef[]): Promise<ReadonlyMap<string, string>>;
  /** Which of these objects are still needed, by `refKey`. If this throws, nothing is deleted. */
  findExemptions?(refs: readonly ObjectRef[]): Promise<ReadonlyMap<string, PruneExemption>>;
}

/** What is done to an object in place of deleting it. Afterwards it leaves the inventory. */
export interface PruneExemption {
  readonly why: string;
  /** False if the object turned out to be gone, or someone else's. */
  grant(): Promise<boolean>;
}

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

/** A controller's deletions follow from API objects that it has read in full, so none is held. Guarded objects stay. */
export const pruneFreely: PruneOptions = { findNextOwners: async () => new Map() };
