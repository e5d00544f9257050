import { isDeepStrictEqual } from "node:util";
import type { Delivery, DeliveryStatus } from "../../api/delivery.ts";
import { deliveries, deliveryNameOf } from "../../api/delivery.ts";
import { asStored } from "../../api/json.ts";
import type { KeysOf } from "../../kube/control-loop.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import type { PublisherOptions } from "./cluster-info.ts";
import { ClusterInfoPublisher } from "./cluster-info.ts";
import type { DeliveryOnHub } from "./receiver.ts";
import { VerificationAgent, type VerificationOptions } from "./verification.ts";

export interface HubLinkOptions extends PublisherOptions, VerificationOptions {
  statusOf(subscription: string): DeliveryStatus | undefined;
  /** A Delivery's spec has arrived, changed or gone. */
  onSpec(subscription: string): void;
  /** The hub's Deliveries have been listed, so it is known which are missing. */
  onListed(): void;
}

/** The agent's dealings with one hub: it watches the cluster's Deliveries and writes their status. */
export class HubLink extends LoopController {
  readonly publisher: ClusterInfoPublisher;
  readonly #options: HubLinkOptions;
  readonly #deliveries: Informer<Delivery>;
  readonly #verifications: VerificationAgent;
  #isListed = false;

  constructor(options: HubLinkOptions) {
    super(options.hub, "delivery-status", { backoff: { first: 250, longest: 10_000 } });
    this.#options = options;
    this.publisher = new ClusterInfoPublisher(options);
    this.#verifications = new VerificationAgent(options);
    const keysOf: KeysOf<Delivery> = (before, after) => {
      const { subscription } = ((after ?? before) as Delivery).spec;
      if (before?.spec.sequence !== after?.spec.sequence) options.onSpec(subscription);
      return [subscription];
    };
    this.#deliveries = this.loop.watch(deliveries, keysOf, { namespace: options.clusterName });
  }

  /** On a hub that has no Deliveries, or does not let the agent read them, this waits for as long as that lasts. */
  override async start(): Promise<void> {
    await Promise.all([this.publisher.start(), this.#verifications.start(), super.start()]);
  }

  override async stop(): Promise<void> {
    this.#isListed = false;
    await Promise.all([this.publisher.stop(), this.#verifications.stop(), super.stop()]);
  }

  /** Undefined while the hub's Deliveries are not known. */
  viewOf(subscription: string): DeliveryOnHub | undefined {
    return this.#isListed ? { client: this.cluster.client, spec: this.#get(subscription)?.spec } : undefined;
  }

  reportedStatus(subscription: string): DeliveryStatus | undefined {
    return this.#get(subscription)?.status;
  }

  /** Writes the status apart from applying, so that a slow hub holds up no repair. */
  report(subscription: string): void {
    this.loop.add(subscription);
  }

  protected override async started(): Promise<void> {
    this.#isListed = true;
    for (const { spec } of this.#deliveries.items()) this.#options.onSpec(spec.subscription);
    this.#options.onListed();
  }

  protected async reconcile(subscription: string): Promise<undefined> {
    const delivery = this.#get(subscription);
    const status = this.#options.statusOf(subscription);
    if (!delivery || !status || isDeepStrictEqual(asStored(status), delivery.status)) return undefined;
    const target = { resource: deliveries, cache: this.#deliveries, anyVersion: true, replace: true };
    await writeStatus(this.cluster.client, target, delivery, status).catch(ignoreNotFound);
    return undefined;
  }

  #get(subscription: string): Delivery | undefined {
    const delivery = this.#deliveries.get({ namespace: this.#options.clusterName, name: deliveryNameOf(subscription) });
    return delivery?.spec.subscription === subscription ? delivery : undefined;
  }
}
