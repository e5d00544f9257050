import { valueAt } from "../api/field-path.ts";
import type { KubeObject, ResourceOf } from "../api/object.ts";
import { shardLabel } from "../api/shard.ts";
import type { KubeClient } from "../kube/client.ts";
import { type ElectionLease, electionLeases } from "../kube/leader-election.ts";

/** How a running hub or agent shows in its cluster. */

export const deployments: ResourceOf<KubeObject> = {
  group: "apps",
  version: "v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
};

export const appLabel = "app.kubernetes.io/name";
export const hubApp = "fleetsync";
export const agentApp = "fleetsync-agent";

/** The Leases of the hub and its shards that someone has not let go. */
export async function heldLeases(client: KubeClient, namespace?: string): Promise<ElectionLease[]> {
  const all = await client.list(electionLeases, { namespace, labelSelector: shardLabel });
  return all.filter(({ spec }) => spec?.holderIdentity);
}

export function argumentsOf(deployment: KubeObject): string[] {
  const containers = valueAt(deployment, ["spec", "template", "spec", "containers"]) as { args?: string[] }[];
  return containers[0]?.args ?? [];
}
