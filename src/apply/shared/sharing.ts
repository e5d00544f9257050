import type { KubeObject, ObjectRef, Resource } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Declared } from "../rules/declaration.ts";
import type { Holder } from "./holders.ts";

/** How one object of a sharing owner is written. */
export interface UpdateStrategy {
  /** `replace` also removes content added with kubectl. `createOnly` never changes the content of an existing object. */
  readonly mode: "replace" | "apply" | "createOnly";
  readonly manager: string;
  readonly force: boolean;
  /** False for an object that is to outlive its owner, and so carries no reference to it. */
  readonly held: boolean;
  /** Fields that others may change. With any, an existing object is written only when its declaration changes. */
  readonly leftToOthers?: {
    /** Tells two sets of such fields apart. */
    readonly id: string;
    /** The body to send over an existing object. */
    adjust(body: KubeObject, live: KubeObject): KubeObject;
  };
}

/**
 * The policy of an owner that shares objects, as ManifestWorks do. Each holder has an owner reference on the object,
 * which goes when its last holder lets go. Every object is pruned on its own, whatever became of the others.
 */
export interface Sharing {
  readonly holder: Holder;
  /** Whose rights deletions use. They must not depend on an account that may itself have been deleted. */
  readonly deleteClient: KubeClient;
  /** Throws a Problem when the object's settings are invalid. */
  strategyOf(ref: ObjectRef, resource: Resource): UpdateStrategy;
  /** Throws a Problem when the object may not be written. */
  authorize(declared: Declared): Promise<void>;
  /** For an object in the ledger that this sync did not declare: leave it be, let go of it, or delete it if no one else holds it. */
  deletionPolicyOf(ref: ObjectRef, resource: Resource): "retain" | "release" | "delete";
}
