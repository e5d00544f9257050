import { valueAt } from "../../api/field-path.ts";
import type { KubeObject } from "../../api/object.ts";
import { shardLabel } from "../../api/shard.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type ElectionLease, electionLeases } from "../../kube/leader-election.ts";

/** The Deployments and Leases by which a running hub or agent is found. */

export const appLabel = "app.kubernetes.io/name";
export const hubApp = "fleetsync";
export const agentApp = "fleetsync-agent";

/** The Leases of the hub and its shards that have a holder. */
export async function heldLeases(client: KubeClient, namespace?: string): Promise<ElectionLease[]> {
  const all = await client.list(electionLeases, { namespace, labelSelector: shardLabel });
  return all.filter(({ spec }) => spec?.holderIdentity);
}

function argumentsOf(deployment: KubeObject): string[] {
  const containers = valueAt(deployment, ["spec", "template", "spec", "containers"]) as { args?: string[] }[];
  return containers[0]?.args ?? [];
}

/** Whether a hub's Deployment runs a controller. Without a Deployment, whether `fleetsync run` would. */
export function runsController(hub: KubeObject | undefined, controller: string): boolean {
  const line = hub ? argumentsOf(hub).join(" ") : "";
  if (/--shard[= ]/.test(line)) return controller === "subscription";
  const stated = [...line.matchAll(/--controllers[= ](\S+)/g)].flatMap(([, list = ""]) => list.split(","));
  const list = stated.length > 0 ? stated : ["*"];
  const group = controller === "topology" || controller === "resource-set" ? "topology" : "*";
  return (list.includes(group) || list.includes(controller)) && !list.includes(`-${controller}`);
}
