import type { ConditionUpdate } from "../../../api/conditions.ts";
import type { KubeObject, Resource } from "../../../api/object.ts";
import { managedClusterAddOns } from "../../../api/placement/managed-cluster-add-on.ts";
import { messageOf } from "../../../api/problem.ts";
import { clusterAnnotations } from "../../../api/registration/keys.ts";
import { clusterConditions } from "../../../api/registration/managed-cluster.ts";
import { manifestWorks } from "../../../api/work/manifest-work.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { forEachConcurrently } from "../../../kube/concurrency.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";

/** Empties a deleted cluster's namespace of add-ons and works. */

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
export async function cleanUp(client: KubeClient, namespace: string): Promise<ConditionUpdate> {
  try {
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
  } catch (error) {
    return { type, status: "False", reason: "DeletingError", message: messageOf(error) };
  }
  return { type, status: "True", reason: "NoResource", message: "No cleaned resource in cluster ns." };
}
