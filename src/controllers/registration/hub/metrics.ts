import { clusterCondition, type ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import type { Cancel } from "../../../kube/clock.ts";
import type { Metrics } from "../../../kube/metrics.ts";

const clusters = {
  name: "fleetsync_clusters",
  help: "ManagedClusters, by whether they are accepted and by their Available condition.",
  labels: ["accepted", "available"],
} as const;

export function measureClusters(metrics: Metrics, all: () => ManagedCluster[]): Cancel {
  return metrics.gauge(clusters, () =>
    all().map((cluster) => {
      const accepted = cluster.spec?.hubAcceptsClient ? "True" : "False";
      return [{ accepted, available: clusterCondition(cluster, "available")?.status ?? "Unknown" }, 1];
    }),
  );
}
