import { flagsOf, globMatcher, type HubFlags, scopeOf } from "../../api/hub-scope.ts";
import { shardLabel, shardOf } from "../../api/shard.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { electionLeases } from "../../kube/leader-election.ts";

/** The flags of the hub that serves a Subscription or, without one, of any that is no shard. Undefined if none says. */
export type FindFlags = (subscription?: Subscription) => HubFlags | undefined;

/** Reads what running hubs have put on their Leases. Without the right to list those, nothing is known. */
export async function readHubFlags(client: KubeClient): Promise<FindFlags> {
  const leases = await client.list(electionLeases, { labelSelector: shardLabel }).catch((error: unknown) => {
    if (hasStatus(error, 403)) return [];
    throw error;
  });
  const newestFirst = leases.toSorted((a, b) => (b.spec?.renewTime ?? "").localeCompare(a.spec?.renewTime ?? ""));
  return (subscription) => {
    const serving = newestFirst.find((lease) => {
      const { controllers, namespaces, shard } = scopeOf(lease);
      const isWatched = !subscription || globMatcher(namespaces)(subscription.metadata.namespace ?? "");
      return controllers?.includes("subscription") && isWatched && shard === (subscription && shardOf(subscription));
    });
    return serving && flagsOf(serving);
  };
}
