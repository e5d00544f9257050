import { customResourceDefinitions } from "../../api/builtin.ts";
import { describeRef, groupKind, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { isProtected } from "../live/live-object.ts";
import { isCrd, isNamespace } from "../rules/kinds.ts";
import { markOn } from "../rules/ownership.ts";
import { sharedStateOf } from "../shared/holders.ts";

const permanentNamespaces = ["default", "kube-public", "kube-system"];

/**
 * Deleting a Namespace or a CRD deletes everything in it. This finds something inside that must survive: an object
 * marked do-not-delete, one that some owner manages, or a Subscription. It throws if anything cannot be listed.
 */
export async function findSurvivor(
  cluster: Cluster,
  container: ObjectRef,
  owner: string,
  goingToo: ReadonlySet<string>,
): Promise<string | undefined> {
  if (isNamespace(container) && permanentNamespaces.includes(container.name)) return "part of Kubernetes itself";
  const selection = { namespace: isNamespace(container) ? container.name : undefined, metadataOnly: true };
  const survivors: string[] = [];
  await forEachConcurrently(await kindsWithin(cluster, container), 8, async (resource) => {
    for await (const { items } of cluster.client.pages<KubeObject>(resource, selection)) {
      for (const object of items) {
        const { namespace = "", name } = object.metadata;
        const ref = { group: resource.group, kind: resource.kind, namespace, name };
        if (!goingToo.has(refKey(ref)) && mustSurvive(object, ref, owner)) survivors.push(describeRef(ref));
      }
    }
  });
  return survivors.sort()[0];
}

function mustSurvive(object: KubeObject, ref: ObjectRef, owner: string): boolean {
  const { deletionTimestamp, ownerReferences } = object.metadata;
  if (deletionTimestamp) return false;
  if (groupKind(ref) === "Subscription.apps.open-cluster-management.io") return true;
  // Controllers copy their objects' annotations to the dependents they make, as a Deployment does to its ReplicaSets.
  const mark = markOn(object);
  const isCopy = ownerReferences?.some(({ controller }) => controller) && mark === owner;
  // Whatever a work has written and not deleted is either still wanted or orphaned on purpose.
  const isShared = sharedStateOf(object) !== undefined;
  return isProtected(object) || isShared || (mark !== undefined && !isCopy);
}

async function kindsWithin({ client, discovery }: Cluster, container: ObjectRef): Promise<ServedResource[]> {
  if (isNamespace(container)) {
    const everything = await discovery.everything();
    return everything.filter(
      ({ namespaced, verbs, kind }) =>
        namespaced && verbs.includes("delete") && verbs.includes("list") && kind !== "Event",
    );
  }
  const crd = isCrd(container) && (await client.get(customResourceDefinitions, container));
  const resource = crd && (await discovery.findAnyVersion(crd.spec.group, crd.spec.names.kind));
  return resource ? [resource] : [];
}

export function isContainer(ref: ObjectRef): boolean {
  return isNamespace(ref) || isCrd(ref);
}
