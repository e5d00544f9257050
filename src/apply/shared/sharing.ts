import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { type KubeObject, type ObjectRef, type Resource, refKey } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { bodyOf, type Declared } from "../rules/declaration.ts";
import { stageOf } from "../rules/kinds.ts";
import type { Holder } from "./holders.ts";

/** How one object of a sharing owner is written. */
export interface UpdateStrategy {
  /** `replace` also removes content added with kubectl. `createOnly` never changes the content of an existing object. */
  readonly mode: "replace" | "apply" | "createOnly";
  readonly manager: string;
  readonly force: boolean;
  /** False for an object that is to outlive its owner, and so carries no reference to it. */
  readonly held: boolean;
  /** A Job that deletes itself, and so is not created again once it has been applied. */
  readonly runsOnce?: boolean;
  /** Fields that others may change. With any, an existing object is written only when its declaration changes. */
  readonly leftToOthers?: {
    /** Tells two sets of such fields apart. */
    readonly id: string;
    /** The body to send over an existing object. */
    adjust(body: KubeObject, live: KubeObject): KubeObject;
  };
}

export interface SharedDeclared extends Declared {
  readonly strategy: UpdateStrategy;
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
  authorize(declared: SharedDeclared): Promise<void>;
  /** For an object in the inventory that this sync did not declare: retain it, release it, or delete it if no one else holds it. */
  deletionPolicyOf(ref: ObjectRef, resource: Resource): "retain" | "release" | "delete";
}

/** A work's author orders and hands off fields by the work's own means, so the annotations for that are passed on unread. */
export function declareShared(
  { object, origin }: Manifest,
  resource: ServedResource,
  namespace: string,
  sharing: Sharing,
): SharedDeclared {
  const ref = { group: resource.group, kind: resource.kind, namespace, name: object.metadata.name };
  const strategy = sharing.strategyOf(ref, resource);
  // OCM's hub marks the Subscriptions that it sends, and its controller on the managed cluster reads those marks.
  const marks = Object.entries(object.metadata.annotations ?? {}).filter(
    ([key]) => key === annotations.hostingSubscription || key === annotations.clusterAdmin,
  );
  const body = bodyOf(object, resource, namespace, Object.fromEntries(marks));
  const digest = digestOf([
    body,
    strategy.mode,
    strategy.manager,
    strategy.force,
    strategy.held,
    strategy.leftToOthers?.id,
  ]);
  return {
    key: refKey(ref),
    ref,
    resource,
    body,
    digest,
    origin,
    wave: 0,
    stage: stageOf(ref),
    option: "merge",
    strategy,
  };
}
