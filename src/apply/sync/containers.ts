import { customResourceDefinitions } from "../../api/builtin.ts";
import { describeRef, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { isCrd, isNamespace } from "../rules/kinds.ts";
import { protectsContainer } from "../rules/removal.ts";

const permanentNamespaces = ["default", "kube-public", "kube-system"];

/**
 * Deleting a Namespace or a CRD deletes everything in it. This finds something inside that must survive: an object
 * marked do-not-delete, one that some owner manages, or a Subscription. It throws if anything cannot be listed.
 */
export async function findProtectedContent(
  cluster: Cluster,
  container: ObjectRef,
  owner: string,
  deleted: ReadonlySet<string>,
): Promise<string | undefined> {
  if (isNamespace(container) && permanentNamespaces.includes(container.name)) return "part of Kubernetes itself";
  const selection = { namespace: isNamespace(container) ? container.name : undefined, metadataOnly: true };
  const found: string[] = [];
  await forEachConcurrently(await kindsWithin(cluster, container), 8, async (resource) => {
    for await (const { items } of cluster.client.pages<KubeObject>(resource, selection)) {
      for (const object of items) {
        const { namespace = "", name } = object.metadata;
        const ref = { group: resource.group, kind: resource.kind, namespace, name };
        if (!deleted.has(refKey(ref)) && protectsContainer(object, ref, owner)) found.push(describeRef(ref));
      }
    }
  });
  return found.sort()[0];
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
