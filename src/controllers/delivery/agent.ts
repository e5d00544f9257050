import { isDeepStrictEqual } from "node:util";
import type { DeliverySpec } from "../../api/delivery.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import { HealthRules } from "../../apply/rules/custom-health.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { ImportedKey } from "../../subscription/fleet/bundle/encryption.ts";
import { importKey, publicKeyOf } from "../../subscription/fleet/bundle/encryption.ts";
import { ImageSetSweeper } from "../../subscription/image-sets/sweeper.ts";
import { gateAt } from "../../subscription/schedule/gate.ts";
import type { OtherDeliveries } from "./applier.ts";
import { suspendReplacedByWorks } from "./handover.ts";
import { HubLink } from "./hub-link.ts";
import { DeliveryReceiver } from "./receiver.ts";
import type { StoredDelivery } from "./store.ts";
import { DeliveryStore } from "./store.ts";

export interface DeliveryAgentOptions {
  readonly spoke: Cluster;
  readonly clusterName: string;
  /** Where the agent keeps its Secrets. */
  readonly namespace: string;
}

/**
 * Applies this cluster's Deliveries. It runs from its own copies of them, whether or not there is a hub to talk to.
 * Its keys are Subscriptions' full names.
 */
export class DeliveryAgent extends LoopController {
  readonly #options: DeliveryAgentOptions;
  readonly #pipeline: Pipeline;
  readonly #store: DeliveryStore;
  readonly #privateKey: ImportedKey;
  readonly #publicKey: string;
  readonly #receivers = new Map<string, DeliveryReceiver>();
  readonly #sweeper: ImageSetSweeper;
  readonly #others: OtherDeliveries = {
    get: (key) => {
      const other = this.#receivers.get(key);
      return (
        other?.spec && {
          isPaused: other.spec.gate.paused === true,
          labels: other.spec.labels,
          declares: (ref) => other.declares(ref),
        }
      );
    },
  };
  #link: HubLink | undefined;
  #healthRules = HealthRules.none;

  private constructor(options: DeliveryAgentOptions, store: DeliveryStore, privateKey: ImportedKey, publicKey: string) {
    super(options.spoke, "delivery", { concurrency: 8 });
    this.#options = options;
    this.#store = store;
    this.#privateKey = privateKey;
    this.#publicKey = publicKey;
    this.#pipeline = new Pipeline(options.spoke);
    this.#sweeper = new ImageSetSweeper(options.spoke, (owner, now) =>
      gateAt(this.#receivers.get(owner)?.spec?.gate ?? {}, now),
    );
    this.loop.onStop(() => this.#pipeline.stop());
  }

  /** Reads what the agent has stored, and starts applying it. */
  static async start(options: DeliveryAgentOptions): Promise<DeliveryAgent> {
    const { spoke, namespace } = options;
    const store = new DeliveryStore(spoke.client, namespace);
    const [key, copies] = await Promise.all([store.privateKey(), store.deliveries()]);
    const stored = await suspendReplacedByWorks(spoke, copies);
    const agent = new DeliveryAgent(options, store, await importKey(key), publicKeyOf(key));
    await agent.start();
    for (const [subscription, each] of stored) agent.#add(subscription, each);
    for (const subscription of stored.keys()) agent.loop.add(subscription);
    // Not awaited: it waits for the ClusterImageSet CRD, which few clusters have.
    agent.#sweeper.start().catch((error: unknown) => spoke.log.error({ err: error }, "could not start"));
    return agent;
  }

  /** Starts taking Deliveries from a hub and reporting to it, until the link is stopped. */
  connect(hub: Cluster): HubLink {
    const link = new HubLink({
      ...this.#options,
      hub,
      publicKey: this.#publicKey,
      privateKey: this.#privateKey,
      others: this.#others,
      statusOf: (subscription) => this.#receivers.get(subscription)?.status,
      onSpec: (subscription) => this.loop.preempt(subscription),
      onListed: () => {
        for (const subscription of this.#receivers.keys()) this.loop.add(subscription);
      },
    });
    this.#link = link;
    return link;
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), this.#sweeper.stop()]);
  }

  protected async reconcile(subscription: string, signal: AbortSignal): Promise<number | undefined> {
    const receiver = this.#receivers.get(subscription) ?? this.#add(subscription, undefined);
    const link = this.#link;
    const before = receiver.spec;
    const declaredBefore = receiver.status?.digest;
    // After a restart, the report that the hub has stands until there is something new to say.
    receiver.status ??= link?.reportedStatus(subscription);
    try {
      return await receiver.reconcile(link?.viewOf(subscription), signal);
    } finally {
      link?.report(subscription);
      if (receiver.isGone) this.#receivers.delete(subscription);
      if (receiver.spec !== before || receiver.status?.digest !== declaredBefore) this.#ownerChanged(subscription);
    }
  }

  /** Deliveries share their watches, and so one set of rules. The hub writes the same into all, but not at one instant. */
  #useNewestHealthRules(): void {
    let newest: DeliverySpec | undefined;
    for (const { spec } of this.#receivers.values())
      if (spec?.state === "Active" && spec.sequence > (newest?.sequence ?? 0)) newest = spec;
    if (!newest || isDeepStrictEqual(newest.healthRules, this.#healthRules.texts)) return;
    this.#healthRules = new HealthRules(newest.healthRules);
    this.#pipeline.useHealthRules(this.#healthRules);
  }

  /** A new spec may end another Delivery's conflict, or let a hidden image set go. */
  #ownerChanged(subscription: string): void {
    this.#sweeper.ownerChanged(subscription);
    for (const [other, { status }] of this.#receivers)
      if (status?.conflicts && other !== subscription) this.loop.add(other);
  }

  #add(subscription: string, stored: StoredDelivery | undefined): DeliveryReceiver {
    const options = {
      ...this.#options,
      pipeline: this.#pipeline,
      subscription,
      others: this.#others,
      onSpec: () => this.#useNewestHealthRules(),
      wake: () => this.loop.add(subscription),
    };
    const receiver = new DeliveryReceiver(options, this.#store, this.#privateKey, stored);
    this.#receivers.set(subscription, receiver);
    return receiver;
  }
}
