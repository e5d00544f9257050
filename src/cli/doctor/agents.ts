import { clusterCondition, type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { count } from "../../api/text.ts";
import { judgeCluster } from "../../verdict/cluster.ts";
import { needsAttention } from "../../verdict/verdict.ts";
import { type Check, type Diagnosis, okIfEmpty, problem, warning } from "./diagnosis.ts";

export const agentLogs = "on that cluster: kubectl -n open-cluster-management-agent logs deployment/fleetsync-agent";

export const checkAgents: Check = async ({ client, clock }) => {
  const clusters = await client.list(managedClusters);
  const found = clusters.flatMap((cluster) => diagnoseAgent(cluster, clock.now()) ?? []);
  return okIfEmpty(found, `no stale agent among ${count(clusters.length, "cluster")}`);
};

/** Puts a cluster's verdict into words, with a fix. */
export function diagnoseAgent(cluster: ManagedCluster, now: number): Diagnosis | undefined {
  const verdict = judgeCluster(cluster, now);
  const { reason, message, since } = verdict;
  if (!needsAttention(verdict) && reason !== "Joining") return undefined;
  const report = verdict.state === "failed" ? problem : warning;
  const { name } = cluster.metadata;
  const accept = `fleetsync clusters accept ${name}`;
  switch (reason) {
    case "WaitingForAcceptance":
      return report(`${name} waits to be accepted`, accept);
    case "Joining":
    case "NoAgent":
      return report(`no agent has joined ${name}`, `start one, then: ${accept}`);
    case "Unavailable":
      return report(`${name}: ${message}`, "repair that cluster's API server; its agent is running");
    case "Unreachable":
      return report(`the agent of ${name} has been silent${since ? ` since before ${since}` : ""}`, agentLogs);
    case "Degraded":
      return clusterCondition(cluster, "certificateRotated")?.status === "False"
        ? report(`${name} cannot renew its certificate: ${message}`, agentLogs)
        : report(`the clock of ${name} is far from the hub's`, "synchronize both with NTP");
    default:
      return report(`${name}: ${message}`, `see its conditions: kubectl describe managedcluster ${name}`);
  }
}
