import type { ObjectRef } from "../api/object.ts";
import { fullName, refKey } from "../api/object.ts";
import { subscriptions } from "../api/subscription.ts";
import { Inventory } from "../apply/inventory/inventory.ts";
import type { Deletion } from "../apply/rules/deletion-order.ts";
import { isGuardedKind } from "../apply/rules/deletion-order.ts";
import { isContainer, isSubscription } from "../apply/rules/kinds.ts";
import { decideRemoval, soleOwnerFacts } from "../apply/rules/removal.ts";
import { listContents } from "../apply/sync/containers.ts";
import type { Context } from "./context.ts";
import type { Claims } from "./ownership/claims.ts";
import { reasonsToLeave } from "./ownership/peers.ts";
import { inventoryOwner } from "./runtime.ts";

/** Without `peers`, an object that another Subscription would take over is listed too, although it stays. */
export type CascadeContext = Pick<Context, "cluster" | "pipeline" | "fleet"> & Partial<Pick<Context, "peers">>;

/** What deleting a Subscription of the hub would delete, on the hub and on managed clusters, through its own children. */
export async function findCascade(
  context: CascadeContext,
  ref: ObjectRef,
  ancestors: readonly string[] = [],
): Promise<Deletion[]> {
  const { client } = context.cluster;
  const key = fullName(ref);
  const subscription = await client.get(subscriptions, ref);
  if (!subscription || ancestors.includes(key)) return [];
  const inventory = await Inventory.load(client, inventoryOwner(subscription));
  const child = {
    key,
    inventory,
    guardedKinds: inventory.checkpoint.trust?.guardedKinds,
    claims: context.peers?.claimsOf(key),
  };
  const local = await onHub(context, child, [...ancestors, key]);
  return inventory.checkpoint.fleet ? [...local, ...(await onManagedClusters(context, child))] : local;
}

interface Child {
  readonly key: string;
  readonly inventory: Inventory;
  readonly guardedKinds: readonly string[] | undefined;
  readonly claims: Claims | undefined;
}

async function onHub(context: CascadeContext, child: Child, ancestors: readonly string[]): Promise<Deletion[]> {
  const { cluster, pipeline, peers } = context;
  const { key: owner, inventory, guardedKinds, claims } = child;
  const entries = Array.from(inventory.entries(), ([, entry]) => entry);
  if (entries.length === 0) return [];
  const live = await pipeline.inspect(entries);
  const nextOwners = reasonsToLeave((claims && (await peers?.findNextOwners(claims, "local", entries))) ?? []);
  const going = entries.filter((entry) => {
    const facts = {
      ...soleOwnerFacts(entry, live.get(refKey(entry)), owner),
      nextOwner: nextOwners.get(refKey(entry)),
    };
    const isItself = isSubscription(entry) && fullName(entry) === owner;
    return decideRemoval(facts) === "delete" && !isItself;
  });
  const keys = new Set(going.map(refKey));
  const cascadeOf = async (ref: ObjectRef): Promise<Deletion["cascade"]> => {
    if (isSubscription(ref)) return findCascade(context, ref, ancestors);
    return isContainer(ref) ? (await listContents(cluster, ref, { owner, guardedKinds }, keys)).cascade : undefined;
  };
  const deletions: Deletion[] = [];
  for (const ref of going) {
    const isGuarded = live.get(refKey(ref))?.isGuarded || isGuardedKind(ref, guardedKinds);
    deletions.push({ ref, isGuarded, cascade: await cascadeOf(ref) });
  }
  return deletions;
}

async function onManagedClusters(context: CascadeContext, { key, guardedKinds, claims }: Child): Promise<Deletion[]> {
  const [{ findLosses }, { OtherOwners }, fleet] = await Promise.all([
    import("./fleet/losses.ts"),
    import("./fleet/other-owners.ts"),
    context.fleet.get(),
  ]);
  const sent = await fleet.sentBy(key);
  const others = claims && context.peers && new OtherOwners(fleet, context.peers, claims);
  const { deletions } = await findLosses({ fleet, others, guardedKinds }, [...sent.keys()], sent);
  return [...deletions].flatMap(([cluster, objects]) =>
    objects.map(({ ref, isGuarded, cascade }) => ({ ref, isGuarded, cascade, cluster })),
  );
}
