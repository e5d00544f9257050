import type { Cluster } from "../../kube/cluster.ts";
import type { SandboxCluster } from "../cluster.ts";
import { installStandIns } from "../stand-in-kinds.ts";
import { clusterApiStandIns } from "./kinds.ts";
import { simulateClusterApi } from "./simulator.ts";

/** Makes a cluster look like a Cluster API management cluster, in the background. Returns a way to stop. */
export function standInForClusterApi(cluster: Cluster, members: readonly SandboxCluster[]): () => Promise<void> {
  const started = installStandIns(cluster, clusterApiStandIns)
    .then(() => simulateClusterApi(cluster, members))
    .catch((error: unknown) => void cluster.log.error({ err: error }, "Cluster API is not simulated"));
  return async () => (await started)?.();
}
