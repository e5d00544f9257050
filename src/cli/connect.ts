import { parseFullName } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";
import type { ClusterFlags } from "./options.ts";

/** Runs a command's work against the chosen cluster and namespace, and closes the connection afterwards. */
export async function withCluster(
  flags: ClusterFlags,
  work: (cluster: Cluster, namespace: string) => Promise<void>,
): Promise<void> {
  const access = loadClusterAccess(flags);
  const cluster = new Cluster(access, createLogger("silent"));
  try {
    await work(cluster, flags.namespace ?? access.namespace);
  } catch (error) {
    if (hasStatus(error, 404) && !error.details.name) {
      throw new Problem("NotInstalled", "the cluster lacks fleetsync's CRDs; run: fleetsync install");
    }
    throw error;
  } finally {
    await cluster.close();
  }
}

export async function findSubscription({ client }: Cluster, name: string, namespace: string): Promise<Subscription> {
  const target = parseFullName(name, namespace);
  const subscription = await client.get(subscriptions, target);
  if (subscription) return subscription;
  throw new Problem(
    "NotFound",
    `there is no Subscription "${target.name}" in the namespace "${target.namespace}"; see: fleetsync status`,
  );
}
