import type { DeletionOrder } from "../api/deletion-order.ts";
import { fullName } from "../api/object.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import type { Inventory } from "../apply/inventory/inventory.ts";
import { describeOrder } from "../apply/rules/deletion-order.ts";
import type { Cluster } from "../kube/cluster.ts";
import { lacksNames, noApproval, orderIn, withListedNames } from "./approval.ts";
import type { Context } from "./context.ts";
import type { DeliveryResult, Destination } from "./destination.ts";
import { reviewDestruction } from "./destruction-review.ts";
import type { HeldDeletions } from "./held.ts";
import { readHeldDeletions } from "./ocm/status-copy.ts";
import type { Peers } from "./ownership/peers.ts";
import { thisCluster } from "./plan/plan.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import type { RenderedRevision } from "./source/tracker.ts";

/** Looks after the approval on one Subscription, from its arrival until it is spent. */
export class ApprovalKeeper {
  readonly #cluster: Cluster;
  readonly #peers: Peers;
  readonly #runtime: SubscriptionRuntime;
  readonly #assume: (stored: Subscription) => void;

  constructor({ cluster, peers }: Context, runtime: SubscriptionRuntime, assume: (stored: Subscription) => void) {
    this.#cluster = cluster;
    this.#peers = peers;
    this.#runtime = runtime;
    this.#assume = assume;
  }

  async orderFor(revision: string): Promise<DeletionOrder | undefined> {
    const { subscription } = this.#runtime;
    if (!lacksNames(subscription, revision)) return orderIn(subscription, revision);
    const listed = await readHeldDeletions(this.#cluster.client, subscription);
    return orderIn(await this.#annotate(withListedNames(revision, listed)), revision);
  }

  /** What waits for approval before a revision may be applied at all. What is let through is recorded. */
  async holdDestruction(
    rendered: RenderedRevision,
    inventory: Inventory,
    destination: Destination,
  ): Promise<HeldDeletions | undefined> {
    const { revision } = rendered;
    const sources = { runtime: this.#runtime, peers: this.#peers, destination };
    const { added, record, heldUnder } = await reviewDestruction(sources, rendered, inventory.checkpoint);
    const order = added.length > 0 ? await this.orderFor(revision) : undefined;
    const held = heldUnder(order);
    if (held) return held;
    inventory.record(record);
    const details = { subscription: this.#runtime.key, revision, approval: describeOrder(order) };
    for (const { ref, cluster = thisCluster } of added)
      this.#cluster.log.info(
        { ...details, cluster, curator: fullName(ref) },
        "lets a ClusterCurator destroy its cluster",
      );
    return undefined;
  }

  /**
   * An approval goes once it is used, is found not to cover what is held, or has nothing left to release. If it stayed,
   * a later accident at the same revision would inherit it.
   */
  async removeIfSpent(result: DeliveryResult | undefined): Promise<void> {
    const { usedApproval, needsApproval, held, failure, pending } = result ?? {};
    const isSettled = !failure && !pending;
    if (!needsApproval && (usedApproval || held || isSettled)) await this.#annotate(noApproval);
  }

  async #annotate(annotations: Record<string, string | null>): Promise<Subscription> {
    const { metadata } = this.#runtime.subscription;
    const stored = await this.#cluster.client.patch(subscriptions, metadata, { metadata: { annotations } });
    this.#assume(stored);
    return stored;
  }
}
