import { customResourceDefinitions, namespaces } from "../api/builtin.ts";
import { crdName } from "../api/kind.ts";
import { describeRef, type KubeObject } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { subscriptionStatuses } from "../api/subscription-status.ts";
import { firstFew } from "../api/text.ts";
import type { PruneOptions } from "../apply/policy.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Context } from "./context.ts";
import { hasFinalizer, setFinalizer } from "./finalizer.ts";
import { exemptSetsInUse } from "./image-sets/hiding.ts";
import { policyOf } from "./local/policy.ts";
import { openSet } from "./reconcile.ts";
import { keyOf, type Member } from "./runtime.ts";
import type { Summary } from "./status/conditions.ts";

/** Deletes what a deleted Subscription owns and lets it go. Returns a summary only if something could not be deleted. */
export async function remove(context: Context, member: Member, signal: AbortSignal): Promise<Summary | undefined> {
  const { cluster, peers } = context;
  const { subscription } = member;
  if (!hasFinalizer(subscription)) return undefined;
  const set = await openSet(context, member);

  if (!(await leavesObjects(cluster.client, member))) {
    const stuck = set.inventory.checkpoint.fleet ? await (await context.fleetOf(member)).recallAll(signal) : [];
    if (stuck.length > 0) {
      const message = `some works cannot be deleted yet: ${firstFew(stuck)}`;
      return { problem: new Problem("PruneFailed", message), nextRunAt: cluster.clock.now() + 2000 };
    }
    const policy = policyOf(member, peers, cluster.client, "repair");
    const prune: PruneOptions = {
      findNextOwners: (refs) => peers.successors(member, refs, false),
      findExemptions: (refs) => exemptSetsInUse(cluster, policy, refs),
    };
    const result = await set.sync({ manifests: [], policy, prune }, signal);
    const isStuck = (result.pruned?.failed.length ?? 0) > 0;
    if (isStuck && !(member.rights.account && (await isNamespaceGoing(cluster.client, subscription)))) {
      return { result, appliedRevision: set.inventory.checkpoint.revision };
    }
    for (const ref of result.pruned?.deleted ?? [])
      cluster.log.info({ subscription: keyOf(member), object: describeRef(ref) }, "deleted");
    for (const { ref, why } of result.pruned?.kept ?? [])
      cluster.log.info({ subscription: keyOf(member), object: describeRef(ref) }, why);
  }

  await set.inventory.discard();
  await setFinalizer(context, member.subscription, false);
  await cluster.client.delete(subscriptionStatuses, subscription.metadata);
  return undefined;
}

/** Removing our CRD deletes every Subscription, but is an uninstall. `--cascade=orphan` asks for the same of one. */
async function leavesObjects(client: KubeClient, { subscription, deletion }: Member): Promise<boolean> {
  if (deletion === "orphan") return true;
  const { metadata } = subscription;
  const [crd, details] = await Promise.all([
    client.get(customResourceDefinitions, { name: crdName(subscriptions) }),
    client.get(subscriptionStatuses, metadata),
  ]);
  if (isGoing(crd)) return true;
  // The garbage collector drops the orphan finalizer within moments, but only after disowning the SubscriptionStatus.
  if (details) return !details.metadata.ownerReferences?.length;
  // With no witness at all, the objects stay.
  return deletion !== "cascade" && !(await isNamespaceGoing(client, subscription));
}

/** Notes how a Subscription is being deleted, which shows only in the first moments. */
export function witnessDeletion(member: Member, before: Subscription | undefined): void {
  const { deletionTimestamp, finalizers } = member.subscription.metadata;
  if (finalizers?.includes("orphan")) member.deletion = "orphan";
  else if (deletionTimestamp && before && !before.metadata.deletionTimestamp) member.deletion ??= "cascade";
}

/** The account's rights go with its namespace, and waiting for them would keep the namespace for ever. */
async function isNamespaceGoing(client: KubeClient, { metadata }: Subscription): Promise<boolean> {
  return isGoing(await client.get(namespaces, { name: metadata.namespace ?? "" }));
}

function isGoing(object: KubeObject | undefined): boolean {
  return !object || object.metadata.deletionTimestamp !== undefined;
}
