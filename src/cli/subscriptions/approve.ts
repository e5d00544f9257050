import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, type SubscriptionState, subscriptions } from "../../api/subscription.ts";
import { subscriptionStatuses } from "../../api/subscription-status.ts";
import { count, shortRevision } from "../../api/text.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { approvalOf } from "../../subscription/approval.ts";
import { heldDeletionsIn } from "../../subscription/ocm/status-copy.ts";
import { statusCaps } from "../../subscription/status/status.ts";
import { findSubscription, withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { confirm, print } from "../terminal.ts";

interface Flags extends ClusterFlags {
  revision?: string;
  dryRun?: boolean;
  yes?: boolean;
}

export function approveCommand(name: string, flags: Flags): Promise<void> {
  return withCluster(flags, async (cluster, namespace) => {
    const subscription = await findSubscription(cluster, name, namespace);
    const held = await heldDeletionsOf(cluster, subscription);
    const key = fullName(subscription.metadata);
    if (!held) throw new Problem("NothingHeld", `Subscription ${key} holds no deletions`);
    const revision = shortRevision(held.revision);
    if (flags.revision && !held.revision.startsWith(flags.revision)) {
      throw new Problem("RevisionMoved", `the deletions that are held belong to ${revision}, not to ${flags.revision}`);
    }

    print(`Revision ${revision} of ${key} deletes ${count(held.count, "object")}:`);
    for (const object of held.objects) print(`  ${object}`);
    // One line may stand for an object on many clusters, so the count does not say how many lines are missing.
    if (held.count > held.objects.length && held.objects.length >= statusCaps.heldDeletions) print("  and more");
    if (flags.dryRun) return;
    if (!flags.yes && !(await confirm("Delete them?"))) return print("Nothing was released.");

    const patch = { metadata: { annotations: approvalOf(subscription, held.revision) } };
    await cluster.client.patch(subscriptions, subscription.metadata, patch);
    print(`Approved for revision ${revision}.`);
  });
}

async function heldDeletionsOf(
  { client }: Cluster,
  { metadata, status }: Subscription,
): Promise<SubscriptionState["heldDeletions"]> {
  return status?.heldDeletions ?? heldDeletionsIn(await client.get(subscriptionStatuses, metadata));
}
