import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { systemNamespace } from "../../api/keys.ts";
import type { KubeObject, Resource } from "../../api/object.ts";
import { clusterDeployments } from "../../api/provisioning/hive.ts";
import { hostedClusters } from "../../api/provisioning/hypershift.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { clusterApiClusters } from "../../api/topology/keys.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { hasOwnNamespace } from "./cluster-objects.ts";
import { type PodWithStatus, pods } from "./job.ts";
import { type Obstacle, refuse } from "./preconditions.ts";

export interface NamespaceContents {
  /** Clusters of any provisioner, and curators. */
  readonly clusters: readonly KubeObject[];
  readonly managed: ManagedCluster | undefined;
  readonly pods: readonly PodWithStatus[];
}

export async function listNamespaceContents(
  { client, discovery }: Cluster,
  namespace: string,
): Promise<NamespaceContents> {
  const clusterApi = await discovery.findAnyVersion(clusterApiClusters.group, clusterApiClusters.kind);
  const more = clusterApi ? [clusterApi] : [];
  const listed = [clusterDeployments, hostedClusters, clusterCurators, ...more].map(async (resource: Resource) => {
    const items = await client.list<KubeObject>(resource, { namespace, metadataOnly: true }).catch(ignoreNotFound);
    return (items ?? []).map((item) => ({ ...item, kind: resource.kind }));
  });
  return {
    clusters: (await Promise.all(listed)).flat(),
    managed: await client.get(managedClusters, { name: namespace }),
    pods: await client.list(pods, { namespace }),
  };
}

const reserved = new RegExp(`^(default|${systemNamespace}|(kube|openshift|open-cluster-management)(-.*)?)$`);

/** Why the curator's namespace may not be deleted, or not yet. */
export function removalBlocker({ metadata }: ClusterCurator, contents: NamespaceContents): Obstacle | undefined {
  const { name, namespace = "", uid } = metadata;
  if (!hasOwnNamespace(metadata)) return refuse(`the namespace ${namespace} is not ${name}'s alone, so it is kept`);
  if (reserved.test(namespace)) return refuse(`the namespace ${namespace} belongs to the system, so it is kept`);

  const others = contents.clusters.filter((each) => each.metadata.uid !== uid);
  const alive = others.find((each) => !each.metadata.deletionTimestamp);
  if (alive)
    return refuse(`the namespace holds the ${alive.kind} ${alive.metadata.name}; destroy or delete that first`);
  const { managed } = contents;
  if (managed?.spec?.hubAcceptsClient && !managed.metadata.deletionTimestamp)
    return refuse(`the ManagedCluster ${name} still uses the namespace; delete that first`);

  // A cluster that is being deleted still needs the credentials in its namespace.
  const leaving = others[0] ?? (managed?.metadata.deletionTimestamp ? managed : undefined);
  if (leaving) return { verdict: "wait", why: `the ${leaving.kind} ${leaving.metadata.name} is still being deleted` };
  const busy = contents.pods.find(
    (pod) => pod.status?.phase === "Running" && !pod.metadata.name.includes(`${namespace}-uninstall`),
  );
  return busy && { verdict: "wait", why: `the Pod ${busy.metadata.name} is running` };
}
