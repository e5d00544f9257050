import { findCondition } from "../../api/conditions.ts";
import type { ClusterType } from "../../api/curator/run.ts";
import type { ObjectMeta } from "../../api/object.ts";
import { type ClusterDeployment, clusterDeployments } from "../../api/provisioning/hive.ts";
import { type HostedCluster, hostedClusters, type NodePool, nodePools } from "../../api/provisioning/hypershift.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";

/** The objects on the hub that describe a curator's cluster. */
export interface ClusterObjects {
  readonly deployment?: ClusterDeployment | undefined;
  readonly hosted?: HostedCluster | undefined;
  readonly pools: readonly NodePool[];
  readonly managed?: ManagedCluster | undefined;
}

type Target = Pick<ObjectMeta, "name" | "namespace">;

/** Read when a curation starts, which is rare enough to need no permanent watch on kinds that a hub may lack. */
export async function readClusterObjects(client: KubeClient, target: Target): Promise<ClusterObjects> {
  const [deployment, hosted, managed] = await Promise.all([
    hasOwnNamespace(target) ? client.get(clusterDeployments, target) : undefined,
    client.get(hostedClusters, target),
    client.get(managedClusters, target),
  ]);
  const pools = hosted ? poolsOf(await client.list(nodePools, { namespace: target.namespace }), target.name) : [];
  return { deployment, hosted, pools, managed };
}

/** Only a hosted cluster can live in a namespace of another name. */
export function hasOwnNamespace({ name, namespace }: Target): boolean {
  return name === namespace;
}

export function typeOf(target: Target, { deployment, hosted, managed }: ClusterObjects): ClusterType | undefined {
  if (deployment) return "hive";
  if (hosted) return "hosted";
  return managed && hasOwnNamespace(target) ? "imported" : undefined;
}

export function poolsOf(pools: readonly NodePool[], cluster: string): NodePool[] {
  return pools.filter(({ spec }) => spec?.clusterName === cluster);
}

export function hasCondition(
  { status }: { status?: { conditions?: Array<{ type: string; status: string }> } },
  type: string,
  value = "True",
): boolean {
  return findCondition(status?.conditions, type)?.status === value;
}
