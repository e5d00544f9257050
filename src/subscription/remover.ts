import { finalizers } from "../api/keys.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { subscriptionStatuses } from "../api/subscription-status.ts";
import type { AppliedSet } from "../apply/applied-set.ts";
import type { Cluster } from "../kube/cluster.ts";
import { setFinalizer } from "../kube/finalizers.ts";
import type { Destinations } from "./destinations.ts";
import { leavesObjects, orderOfRemoval, type Propagation, propagationOf } from "./removal.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import type { Summary } from "./status/conditions.ts";

/** Carries out the deletion of one Subscription. `removal.ts` has the rules. */
export class Remover {
  readonly #cluster: Cluster;
  readonly #runtime: SubscriptionRuntime;
  readonly #destinations: Destinations;
  #propagation: Propagation | undefined;

  constructor(cluster: Cluster, runtime: SubscriptionRuntime, destinations: Destinations) {
    this.#cluster = cluster;
    this.#runtime = runtime;
    this.#destinations = destinations;
  }

  /** Call on every change of the Subscription, with its state before. */
  observe(before: Subscription | undefined): void {
    if (this.#propagation !== "orphan")
      this.#propagation = propagationOf(before, this.#runtime.subscription) ?? this.#propagation;
  }

  /** Deletes what the Subscription owns, and lets it go. There is a summary only if something is left. */
  async remove(set: AppliedSet, signal: AbortSignal): Promise<Summary | undefined> {
    const { client } = this.#cluster;
    const { subscription } = this.#runtime;
    const { inventory } = set;
    if (!(await leavesObjects(client, subscription, this.#propagation))) {
      const order = await orderOfRemoval(this.#cluster, subscription);
      for (const destination of (await this.#destinations.inUse(inventory)).reverse()) {
        const result = await destination.remove(set, order, signal);
        if (result) return { result, appliedRevision: inventory.checkpoint.revision };
      }
    }
    await inventory.discard();
    // The garbage collector may have edited the finalizers meanwhile.
    await setFinalizer(client, subscriptions, this.#runtime.subscription, finalizers.prune, false);
    await client.delete(subscriptionStatuses, subscription.metadata);
    return undefined;
  }
}
