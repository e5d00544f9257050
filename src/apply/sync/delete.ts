import type { DeletionOrder } from "../../api/deletion-order.ts";
import type { KubeObject, ObjectRef, Resource } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Logger } from "../../kube/log.ts";
import type { Deletion } from "../rules/deletion-order.ts";
import { cascadeMarkOf, describeOrder } from "../rules/deletion-order.ts";
import { isSubscription } from "../rules/kinds.ts";

/** Deletes the very version that was seen, or throws a 409. A Subscription is first told what may go with it. */
export async function deleteObject(
  client: KubeClient,
  resource: Resource,
  deletion: Deletion,
  seen: { readonly uid?: string; readonly resourceVersion?: string },
  order: DeletionOrder | undefined,
): Promise<void> {
  const { ref } = deletion;
  let { uid, resourceVersion } = seen;
  if (isSubscription(ref)) {
    const patch = { metadata: { uid, resourceVersion, annotations: cascadeMarkOf(order, deletion) } };
    ({ resourceVersion } = (await client.patch<KubeObject>(resource, ref, patch, { metadataOnly: true })).metadata);
  }
  await client.delete(resource, ref, { uid, resourceVersion });
}

/** Whose deletion it is, where, and for which revision. */
export interface DeletionContext {
  readonly subscription?: string;
  readonly owner?: string;
  readonly cluster?: string;
  readonly revision?: string;
}

/** The one line that each deletion leaves in the log. */
export function logDeletion(
  log: Logger,
  ref: ObjectRef,
  context: DeletionContext,
  order: DeletionOrder | undefined,
  message = "deleted",
): void {
  log.info({ ...context, object: describeRef(ref), approval: describeOrder(order) }, message);
}
