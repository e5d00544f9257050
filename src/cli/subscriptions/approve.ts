import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { subscriptions } from "../../api/subscription.ts";
import { count, shortRevision } from "../../api/text.ts";
import { approvalOf } from "../../subscription/approval.ts";
import { readHeldDeletions } from "../../subscription/ocm/status-copy.ts";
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
    const held = await readHeldDeletions(cluster.client, subscription);
    const key = fullName(subscription.metadata);
    if (!held) throw new Problem("NothingHeld", `Subscription ${key} holds no deletions`);
    const revision = shortRevision(held.revision);
    if (flags.revision && !held.revision.startsWith(flags.revision)) {
      throw new Problem("RevisionMoved", `the deletions that are held belong to ${revision}, not to ${flags.revision}`);
    }

    print(`Revision ${revision} of ${key} deletes ${count(held.count, "object")}:`);
    for (const object of held.objects) print(`  ${object}`);
    if (held.omitted) print(`  and ${held.omitted} more, which fleetsync plan lists`);
    if (flags.dryRun) return;
    if (!flags.yes && !(await confirm("Delete them?"))) return print("Nothing was released.");

    const patch = { metadata: { annotations: approvalOf(subscription, held) } };
    await cluster.client.patch(subscriptions, subscription.metadata, patch);
    print(`Approved for revision ${revision}.`);
  });
}
