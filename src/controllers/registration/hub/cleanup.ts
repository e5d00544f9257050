import type { ConditionUpdate } from "../../../api/conditions.ts";
import type { Delivery } from "../../../api/delivery.ts";
import { deliveries, hasEnded, isEnding, withState } from "../../../api/delivery.ts";
import type { KubeObject, Resource } from "../../../api/object.ts";
import { managedClusterAddOns } from "../../../api/placement/managed-cluster-add-on.ts";
import { messageOf } from "../../../api/problem.ts";
import { clusterAnnotations } from "../../../api/registration/keys.ts";
import { clusterConditions } from "../../../api/registration/managed-cluster.ts";
import { count } from "../../../api/text.ts";
import { manifestWorks } from "../../../api/work/manifest-work.ts";
import { writeDelivery } from "../../../apply/deliveries.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { forEachConcurrently } from "../../../kube/concurrency.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";

/** Empties a deleted cluster's namespace of add-ons, Deliveries and works. */

const type = clusterConditions.deleting;

/** The objects with the lowest clean-up priority. The rest wait until these are gone. */
export function nextWave(objects: readonly KubeObject[]): KubeObject[] {
  const lowest = objects.reduce((least, object) => Math.min(least, priorityOf(object)), 100);
  return objects.filter((object) => priorityOf(object) === lowest);
}

function priorityOf({ metadata }: KubeObject): number {
  const text = metadata.annotations?.[clusterAnnotations.cleanupPriority] ?? "";
  return /^\d+$/.test(text) && Number(text) <= 100 ? Number(text) : 0;
}

/** A kind that is not installed has no objects. Any other failure throws. */
export async function remaining(client: KubeClient, resource: Resource, namespace: string): Promise<KubeObject[]> {
  return (await client.list<KubeObject>(resource, { namespace, metadataOnly: true }).catch(ignoreNotFound)) ?? [];
}

/** Starts the deletions that are due, and gives the Deleting condition, which is True once nothing remains. */
export async function cleanUp(client: KubeClient, namespace: string, now: number): Promise<ConditionUpdate> {
  try {
    const withdrawing = await withdrawDeliveries(client, namespace, now);
    for (const resource of [managedClusterAddOns, manifestWorks]) {
      const objects = await remaining(client, resource, namespace);
      if (objects.length === 0) continue;
      const due = nextWave(objects).filter(({ metadata }) => !metadata.deletionTimestamp);
      await forEachConcurrently(due, 8, ({ metadata }) => client.delete(resource, metadata, { uid: metadata.uid }));
      const held = objects.filter(({ metadata }) => metadata.finalizers?.length).length;
      // Spelled as OCM spells it, for the tools that match on it.
      const message = `The resource ${resource.plural} is remaning, the remaining count is ${objects.length}, the finalizer pending count is ${held}`;
      return { type, status: "False", reason: "ResourceRemaining", message };
    }
    if (withdrawing > 0) {
      const remedy = `to leave its objects where they are: kubectl delete deliveries --all -n ${namespace}`;
      const message = `The agent has yet to delete the objects of ${count(withdrawing, "Subscription")}; ${remedy}`;
      return { type, status: "False", reason: "ResourceRemaining", message };
    }
  } catch (error) {
    return { type, status: "False", reason: "DeletingError", message: messageOf(error) };
  }
  return { type, status: "True", reason: "NoResource", message: "No cleaned resource in cluster ns." };
}

/** An agent deletes nothing for a Delivery that is merely gone, so each is withdrawn first. Returns how many remain. */
async function withdrawDeliveries(client: KubeClient, namespace: string, now: number): Promise<number> {
  const all = (await client.list(deliveries, { namespace }).catch(ignoreNotFound)) ?? [];
  const isOver = (delivery: Delivery): boolean => !delivery.status || hasEnded(delivery);
  await forEachConcurrently(all, 8, async (delivery) => {
    const { uid, resourceVersion } = delivery.metadata;
    if (isOver(delivery)) await client.delete(deliveries, delivery.metadata, { uid, resourceVersion });
    else if (!isEnding(delivery))
      await writeDelivery(client, namespace, delivery, withState(delivery, "Withdrawn", now));
  });
  return all.filter((delivery) => !isOver(delivery)).length;
}
