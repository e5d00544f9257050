import { customResourceDefinitions, namespaces } from "../../api/builtin.ts";
import { annotations, finalizers } from "../../api/keys.ts";
import { crdName } from "../../api/kind.ts";
import { fullName, isOwnedBy, parseFullName, typeMeta } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { type SubscriptionSet, subscriptionSets } from "../../api/subscription-set.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { type KeysOf, LoopController } from "../../kube/control-loop.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { parentOf } from "../../subscription/render/set/parent.ts";
import { statusOfSet } from "./status.ts";

/** Keeps each set's parent Subscription, which does the rest, and copies its status. */
export class SubscriptionSetController extends LoopController {
  readonly #sets: Informer<SubscriptionSet>;
  readonly #parents: ComputedObjects;
  readonly #isWatched: (namespace: string) => boolean;
  /** The UIDs of the sets that were seen with the finalizer `orphan`, which the garbage collector soon drops. */
  readonly #orphaned = new Set<string | undefined>();

  constructor(cluster: Cluster, pipeline: Pipeline, isWatched: (namespace: string) => boolean) {
    super(cluster, "subscription-set");
    const { loop } = this;
    this.#isWatched = isWatched;
    const setChanged: KeysOf<SubscriptionSet> = (before, after, key) => {
      if (before?.metadata.uid !== after?.metadata.uid) this.#orphaned.delete(before?.metadata.uid);
      if (after?.metadata.finalizers?.includes("orphan")) this.#orphaned.add(after.metadata.uid);
      return [key];
    };
    this.#sets = loop.watch(subscriptionSets, setChanged, { replay: true });
    loop.watch(subscriptions, (_before, _after, key) => (this.#sets.get(key) ? [key] : []));
    this.#parents = new ComputedObjects(cluster, pipeline, subscriptionSets.kind, (key) => loop.add(key));
  }

  protected override started(): Promise<void> {
    return this.#parents.wakeRecorded();
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<undefined> {
    if (!this.#isWatched(parseFullName(key).namespace)) return;
    const { client } = this.cluster;
    const cached = this.#sets.get(key);
    if (!cached) return this.#parents.forget(key);
    if (cached.metadata.deletionTimestamp) return this.#remove(cached);
    // While the watch lags, a sync would give the parent back the owner that `--cascade=orphan` has taken from it.
    const fresh = await client.get(subscriptionSets, cached.metadata);
    if (!fresh || fresh.metadata.deletionTimestamp) return;

    const set = await setFinalizer(client, subscriptionSets, cached, finalizers.prune, true);
    // Any other Subscription of this name would lose its objects if it became the parent.
    const refuseTakeover = async (): Promise<string | undefined> =>
      isParent(await client.get(subscriptions, set.metadata)) ? undefined : "it is not this set's; rename the set";
    const request = { prune: false, policy: { refuseTakeover } };
    const synced = await this.#parents.sync(key, [ownedParentOf(set)], request, signal);
    // The watch may not have this write yet, and the status from before it must not pass for the answer.
    const status = statusOfSet(await client.get(subscriptions, set.metadata), describeFailures(synced));
    const { generation: observedGeneration } = set.metadata;
    const update = { ...status, fields: { ...status.fields, observedGeneration }, observedGeneration };
    await updateStatus(this.cluster, { resource: subscriptionSets, cache: this.#sets }, set, update);
  }

  async #remove(set: SubscriptionSet): Promise<undefined> {
    const { client } = this.cluster;
    await this.#parents.forget(fullName(set.metadata));
    const parent = await client.get(subscriptions, set.metadata);
    const wasOrphaned = this.#orphaned.has(set.metadata.uid);
    if (!parent || !isParent(parent) || wasOrphaned || isDisowned(parent, set)) {
      // A sync that was under way may have given it back its owner.
      if (parent && wasOrphaned && isOwnedBy(parent, set.metadata.uid))
        await client.patch(subscriptions, parent.metadata, { metadata: { ownerReferences: null } });
      await setFinalizer(client, subscriptionSets, set, finalizers.prune, false);
      return;
    }
    // The parent's end wakes this set again.
    if (parent.metadata.deletionTimestamp) return;
    const { resourceVersion, uid } = parent.metadata;
    const approved = await this.#approvedWith(set);
    // With an owner that is being deleted, an unmarked parent would count as collected garbage.
    const order = {
      annotations: { [annotations.approvedCascade]: approved },
      ...(approved === null && { ownerReferences: null }),
    };
    await client.patch(subscriptions, parent.metadata, { metadata: { resourceVersion, ...order } });
    await client.delete(subscriptions, parent.metadata, { uid });
  }

  /**
   * The approval to pass on to the parent: what was approved when the set was pruned, or else empty, so that nothing
   * goes. Null if a user deleted the set itself, which needs no approval.
   */
  async #approvedWith({ metadata }: SubscriptionSet): Promise<string | null> {
    const { client } = this.cluster;
    const approved = metadata.annotations?.[annotations.approvedCascade];
    if (approved !== undefined || metadata.ownerReferences?.length) return approved ?? "";
    const containers = await Promise.all([
      client.get(namespaces, { name: metadata.namespace ?? "" }),
      client.get(customResourceDefinitions, { name: crdName(subscriptionSets) }),
    ]);
    return containers.every((each) => each && !each.metadata.deletionTimestamp) ? null : "";
  }
}

/**
 * Whether the garbage collector has disowned the parent, which is all that `--cascade=orphan` leaves to see after a
 * restart. `#remove` disowns a parent too, and is told apart by removing the annotation as well.
 */
function isDisowned(parent: Subscription, set: SubscriptionSet): boolean {
  return (
    !isOwnedBy(parent, set.metadata.uid) && parent.metadata.annotations?.[annotations.approvedCascade] !== undefined
  );
}

function isParent(subscription: Subscription | undefined): boolean {
  return subscription?.metadata.annotations?.[annotations.subscriptionSet] !== undefined;
}

/** The empty list of approved deletions makes any deletion of the parent, but our own, leave the set's Subscriptions. */
function ownedParentOf(set: SubscriptionSet): Subscription {
  const parent = parentOf(set);
  const { name, uid = "" } = set.metadata;
  const metadata = {
    ...parent.metadata,
    annotations: { ...parent.metadata.annotations, [annotations.approvedCascade]: "" },
    ownerReferences: [{ ...typeMeta(subscriptionSets), name, uid }],
  };
  return { ...parent, metadata };
}
