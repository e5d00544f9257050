import { valueAt } from "../../api/field-path.ts";
import type { KubeObject } from "../../api/object.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { ConnectionError } from "../../kube/errors.ts";

/** A kind whose objects need a ClusterImageSet to exist, and the field that names it. */
export interface Referrer {
  readonly resource: ServedResource;
  setOf(object: KubeObject): string;
}

const referringKinds = [
  { group: "hive.openshift.io", version: "v1", kind: "ClusterDeployment", under: ["spec", "provisioning"] },
  { group: "hive.openshift.io", version: "v1", kind: "ClusterPool", under: ["spec"] },
  { group: "extensions.hive.openshift.io", version: "v1beta1", kind: "AgentClusterInstall", under: ["spec"] },
];

/** Those that the cluster serves. */
export async function findReferrers({ discovery }: Cluster): Promise<Referrer[]> {
  const found = referringKinds.map(async ({ group, version, kind, under }): Promise<Referrer[]> => {
    const resource = await discovery.findAnyVersion(group, kind, version);
    const setOf = (object: KubeObject): string => String(valueAt(object, [...under, "imageSetRef", "name"]) ?? "");
    return resource ? [{ resource, setOf }] : [];
  });
  return (await Promise.all(found)).flat();
}

/** The names of the sets in use, each with a kind that uses it. Never from a cache, and a failed read throws. */
export async function findSetsInUse(cluster: Cluster): Promise<Map<string, string>> {
  const used = new Map<string, string>();
  for (const { resource, setOf } of await findReferrers(cluster)) {
    try {
      for await (const { items } of cluster.client.pages<KubeObject>(resource, {})) {
        for (const item of items) if (!used.has(setOf(item))) used.set(setOf(item), resource.kind);
      }
    } catch (error) {
      if (error instanceof ConnectionError) throw error;
      const message = `cannot list ${resource.plural} to see which sets are in use: ${messageOf(error)}`;
      throw new Problem("ListFailed", message, { cause: error });
    }
  }
  return used;
}
