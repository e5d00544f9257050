import { customResourceDefinitions } from "../../api/builtin.ts";
import { describeRef, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import type { Policy } from "../policy.ts";
import type { Deletion } from "../rules/deletion-order.ts";
import { hasGuardMark, isGuardedKind } from "../rules/deletion-order.ts";
import { isCrd } from "../rules/kinds.ts";
import { countsInCascade, protectsContainer } from "../rules/removal.ts";

const permanentNamespaces = ["default", "kube-public", "kube-system"];

/** No one could review a longer list. */
const longestCascade = 5000;

export interface Contents {
  /** What must survive, and so keeps the container: an object that is marked do-not-delete or managed, or a Subscription. */
  readonly mustStay?: string;
  /** What would be deleted with the container. */
  readonly cascade: readonly Deletion[];
}

/**
 * Deleting a Namespace or a CRD deletes everything in it. This lists that, apart from the objects in `going`, which
 * are deleted anyway. It throws if anything cannot be listed.
 */
export async function listContents(
  cluster: Cluster,
  container: ObjectRef,
  { owner, guardedKinds }: Pick<Policy, "owner" | "guardedKinds">,
  going: ReadonlySet<string>,
): Promise<Contents> {
  const namespace = isCrd(container) ? undefined : container.name;
  if (namespace && permanentNamespaces.includes(namespace))
    return { mustStay: "part of Kubernetes itself", cascade: [] };
  const staying: string[] = [];
  const cascade: Deletion[] = [];
  await forEachConcurrently(await kindsWithin(cluster, container), 8, async (resource) => {
    for await (const { items } of cluster.client.pages<KubeObject>(resource, { namespace, metadataOnly: true })) {
      for (const object of items) {
        const { namespace = "", name } = object.metadata;
        const ref = { group: resource.group, kind: resource.kind, namespace, name };
        if (going.has(refKey(ref))) continue;
        const deletion = { ref, isGuarded: hasGuardMark(object) || isGuardedKind(ref, guardedKinds) };
        if (protectsContainer(object, ref, owner)) staying.push(describeRef(ref));
        else if (countsInCascade(object, deletion)) cascade.push(deletion);
      }
    }
  });
  const tooMany = cascade.length > longestCascade ? `more than ${longestCascade} other objects` : undefined;
  const mustStay = staying.sort()[0] ?? tooMany;
  return mustStay
    ? { mustStay, cascade: [] }
    : { cascade: cascade.sort((a, b) => (refKey(a.ref) < refKey(b.ref) ? -1 : 1)) };
}

async function kindsWithin({ client, discovery }: Cluster, container: ObjectRef): Promise<ServedResource[]> {
  if (!isCrd(container)) {
    const everything = await discovery.everything();
    return everything.filter(
      ({ namespaced, verbs, kind }) =>
        namespaced && verbs.includes("delete") && verbs.includes("list") && kind !== "Event",
    );
  }
  const crd = await client.get(customResourceDefinitions, container);
  const resource = crd && (await discovery.findAnyVersion(crd.spec.group, crd.spec.names.kind));
  return resource ? [resource] : [];
}
