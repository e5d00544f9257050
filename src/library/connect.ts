import { Problem } from "../api/problem.ts";
import { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { type KubeconfigChoice, loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";

/** Does some work against the chosen cluster and namespace, and closes the connection afterwards. */
export async function withCluster<T>(
  choice: KubeconfigChoice & { namespace?: string },
  work: (cluster: Cluster, namespace: string) => Promise<T>,
): Promise<T> {
  const access = loadClusterAccess(choice);
  const cluster = new Cluster(access, createLogger("silent"));
  try {
    return await work(cluster, choice.namespace ?? access.namespace);
  } catch (error) {
    if (hasStatus(error, 404) && !error.details.name) {
      throw new Problem("NotInstalled", "the cluster lacks fleetsync's CRDs; run: fleetsync install");
    }
    throw error;
  } finally {
    await cluster.close();
  }
}
