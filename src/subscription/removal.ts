import { customResourceDefinitions, namespaces } from "../api/builtin.ts";
import type { DeletionOrder } from "../api/deletion-order.ts";
import { annotations, finalizers } from "../api/keys.ts";
import { crdName } from "../api/kind.ts";
import type { KubeObject } from "../api/object.ts";
import { fullName } from "../api/object.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { subscriptionStatuses } from "../api/subscription-status.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";

export function hasFinalizer({ metadata }: Subscription): boolean {
  return metadata.finalizers?.includes(finalizers.prune) ?? false;
}

export type Propagation = "orphan" | "cascade";

/** How a Subscription is being deleted, if this change of it shows that. It shows only in the first moments. */
export function propagationOf(before: Subscription | undefined, { metadata }: Subscription): Propagation | undefined {
  if (metadata.finalizers?.includes("orphan")) return "orphan";
  return metadata.deletionTimestamp && before && !before.metadata.deletionTimestamp ? "cascade" : undefined;
}

/** Removing our CRD deletes every Subscription, but is an uninstall. `--cascade=orphan` asks for the same of one. */
export async function leavesObjects(
  client: KubeClient,
  subscription: Subscription,
  propagation: Propagation | undefined,
): Promise<boolean> {
  if (propagation === "orphan") return true;
  const [crd, details] = await Promise.all([
    client.get(customResourceDefinitions, { name: crdName(subscriptions) }),
    client.get(subscriptionStatuses, subscription.metadata),
  ]);
  if (isGoneOrTerminating(crd)) return true;
  // The garbage collector drops the orphan finalizer within moments, but only after disowning the SubscriptionStatus.
  if (details) return !details.metadata.ownerReferences?.length;
  // With no evidence at all, the objects stay.
  return propagation !== "cascade" && !(await isNamespaceTerminating(client, subscription));
}

/**
 * The order under which a deleted Subscription's guarded objects go. A user's own deletion covers them all. One that
 * fleetsync pruned has what was approved with it, and one that went with its namespace or its owner has none.
 */
export async function orderOfRemoval(cluster: Cluster, subscription: Subscription): Promise<DeletionOrder | undefined> {
  const { metadata } = subscription;
  const names = metadata.annotations?.[annotations.approvedCascade];
  if (names !== undefined)
    return names
      ? { source: `the approved deletion of Subscription ${fullName(metadata)}`, names: names.split(" ") }
      : undefined;
  if ((await isNamespaceTerminating(cluster.client, subscription)) || (await hasLostOwner(cluster, subscription)))
    return undefined;
  return { source: `a user's deletion of Subscription ${fullName(metadata)}`, names: [], scope: "Subscription" };
}

async function hasLostOwner({ client, discovery }: Cluster, { metadata }: Subscription): Promise<boolean> {
  for (const { apiVersion, kind, name, uid } of metadata.ownerReferences ?? []) {
    const resource = await discovery.find(apiVersion, kind);
    const owner = resource && (await client.get<KubeObject>(resource, { namespace: metadata.namespace, name }));
    if (isGoneOrTerminating(owner) || owner?.metadata.uid !== uid) return true;
  }
  return false;
}

export async function isNamespaceTerminating(client: KubeClient, { metadata }: Subscription): Promise<boolean> {
  return isGoneOrTerminating(await client.get(namespaces, { name: metadata.namespace ?? "" }));
}

function isGoneOrTerminating(object: KubeObject | undefined): boolean {
  return !object || object.metadata.deletionTimestamp !== undefined;
}
