import { findCondition } from "../conditions.ts";
import { importCondition } from "../provisioning/import.ts";
import { clusterCondition, type ManagedCluster } from "./managed-cluster.ts";

export function clusterStateOf(cluster: ManagedCluster): string {
  if (cluster.metadata.deletionTimestamp) return "Deleting";
  const accepted = clusterCondition(cluster, "accepted");
  if (!cluster.spec?.hubAcceptsClient) return accepted ? "Denied" : "Pending";
  if (accepted?.reason === "Error") return "Error";
  if (!clusterCondition(cluster, "joined")) return "Accepted";
  return { True: "Available", False: "Unavailable", Unknown: "Unreachable" }[
    clusterCondition(cluster, "available")?.status ?? "Unknown"
  ];
}

export function firstFailureOf(cluster: ManagedCluster): string {
  const imported = findCondition(cluster.status?.conditions, importCondition);
  // Until the import has installed an agent, its silence is no news.
  if (imported?.status === "False" && clusterStateOf(cluster) === "Accepted") return imported.message;
  const inOrder = ["deleting", "accepted", "available", "certificateRotated", "clockSynced"] as const;
  return (
    inOrder
      .map((which) => clusterCondition(cluster, which))
      .find((condition) => condition && condition.status !== "True")?.message ?? ""
  );
}
