import { clusterCondition, type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { count } from "../../api/text.ts";
import { type Check, type Diagnosis, okIfEmpty, problem, warning } from "./diagnosis.ts";

export const agentLogs = "on that cluster: kubectl -n open-cluster-management-agent logs deployment/fleetsync-agent";

export const checkAgents: Check = async ({ client }) => {
  const clusters = await client.list(managedClusters);
  const found = clusters.flatMap((cluster) => diagnoseAgent(cluster) ?? []);
  return okIfEmpty(found, `no stale agent among ${count(clusters.length, "cluster")}`);
};

function diagnoseAgent(cluster: ManagedCluster): Diagnosis | undefined {
  const { name } = cluster.metadata;
  if (!cluster.spec?.hubAcceptsClient) {
    const wasDenied = clusterCondition(cluster, "accepted") !== undefined;
    return wasDenied ? undefined : warning(`${name} waits to be accepted`, `fleetsync clusters accept ${name}`);
  }
  if (!clusterCondition(cluster, "joined"))
    return warning(`no agent has joined ${name}`, `start one, then: fleetsync clusters accept ${name}`);
  const available = clusterCondition(cluster, "available");
  if (available?.status === "False")
    return problem(`${name}: ${available.message}`, "repair that cluster's API server; its agent is running");
  if (available?.status !== "True") {
    const since = available ? ` since before ${available.lastTransitionTime}` : "";
    return problem(`the agent of ${name} has been silent${since}`, agentLogs);
  }
  const rotation = clusterCondition(cluster, "certificateRotated");
  if (rotation?.status === "False")
    return warning(`${name} cannot renew its certificate: ${rotation.message}`, agentLogs);
  if (clusterCondition(cluster, "clockSynced")?.status === "False")
    return warning(`the clock of ${name} is far from the hub's`, "synchronize both with NTP");
  return undefined;
}
