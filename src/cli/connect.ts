import { parseFullName } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import type { Cluster } from "../kube/cluster.ts";

export { withCluster } from "../library/connect.ts";

export async function findSubscription({ client }: Cluster, name: string, namespace: string): Promise<Subscription> {
  const target = parseFullName(name, namespace);
  const subscription = await client.get(subscriptions, target);
  if (subscription) return subscription;
  throw new Problem(
    "NotFound",
    `there is no Subscription "${target.name}" in the namespace "${target.namespace}"; see: fleetsync status`,
  );
}
