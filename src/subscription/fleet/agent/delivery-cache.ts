import { cached, RecentlyUsed, WeakValues } from "../../../api/collections.ts";
import type { ClusterInfo, Delivery, DeliverySpec } from "../../../api/delivery.ts";
import { clusterInfos, deliveries, deliveryNameOf } from "../../../api/delivery.ts";
import { parseFullName } from "../../../api/object.ts";
import { writeDelivery } from "../../../apply/deliveries.ts";
import type { Cancel } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";
import { Informer } from "../../../kube/informer.ts";
import type { SharedWatch } from "../../../kube/watches.ts";
import type { AgentInfo, ServedKinds } from "./cluster-infos.ts";
import { readClusterInfo } from "./cluster-infos.ts";

interface DeliveryListeners {
  onDelivery(delivery: Delivery, exists: boolean): void;
  onInfo(cluster: string): void;
}

/** The hub's Deliveries and ClusterInfos. */
export class DeliveryCache {
  readonly #hub: Cluster;
  readonly #deliveries: SharedWatch<Delivery>;
  readonly #infos: Informer<ClusterInfo, AgentInfo>;
  readonly #byOwner = new Map<string, Set<string>>();
  readonly #byCluster = new Map<string, Set<string>>();
  readonly #names = new RecentlyUsed<string, string>(1000, () => 1);
  readonly #stopListening: Cancel;

  constructor(hub: Cluster, { onDelivery, onInfo }: DeliveryListeners) {
    const { client, clock, log } = hub;
    this.#hub = hub;
    this.#deliveries = hub.watches.open(deliveries);
    this.#stopListening = this.#deliveries.informer.listen((before, after) => {
      this.#index((after ?? before) as Delivery, after !== undefined);
      onDelivery((after ?? before) as Delivery, after !== undefined);
    });
    for (const delivery of this.#deliveries.informer.items()) this.#index(delivery, true);

    const kinds = new WeakValues<string, ServedKinds>();
    const keep = (info: ClusterInfo): AgentInfo => readClusterInfo(info, kinds);
    this.#infos = new Informer({ client, clock, log, resource: clusterInfos, selection: {}, keep });
    // OpenShift's facts change all through an upgrade, and concern no Subscription.
    const relevant = (info?: AgentInfo): string =>
      [info?.protocol, info?.kubeVersion, info?.kinds?.digest, info?.recipient].join();
    this.#infos.listen((before, after, key) => relevant(before) !== relevant(after) && onInfo(parseFullName(key).name));
  }

  /** One Subscription's Deliveries, by cluster. Throws while they cannot be listed. Without their CRD, there are none. */
  async of(owner: string): Promise<Map<string, Delivery>> {
    await Promise.all([this.#deliveries.informer, this.#infos].map((each) => each.ready().catch(ignoreNotFound)));
    const clusters = [...(this.#byOwner.get(owner) ?? [])];
    return new Map(clusters.flatMap((cluster) => this.#get(owner, cluster).map((each) => [cluster, each])));
  }

  /** Other Subscriptions' Deliveries for the same cluster. */
  othersOn(cluster: string, owner: string): Delivery[] {
    return [...(this.#byCluster.get(cluster) ?? [])].flatMap((other) =>
      other === owner ? [] : this.#get(other, cluster),
    );
  }

  infoOf(cluster: string): AgentInfo | undefined {
    return this.#infos.get({ namespace: cluster, name: cluster });
  }

  /** Throws a 409 if the spec is no longer that of `current`. The agent's reports are no conflict. */
  async write(cluster: string, current: Delivery | undefined, spec: DeliverySpec): Promise<void> {
    const stored = await writeDelivery(this.#hub.client, cluster, current, spec);
    this.#deliveries.informer.assume(stored);
    this.#index(stored, true);
  }

  stop(): void {
    this.#stopListening();
    this.#deliveries.release();
    this.#infos.stop();
  }

  #get(owner: string, cluster: string): Delivery[] {
    const delivery = this.#deliveries.informer.get({ namespace: cluster, name: this.#nameOf(owner) });
    return delivery?.spec.subscription === owner ? [delivery] : [];
  }

  #nameOf(owner: string): string {
    return cached(this.#names, owner, deliveryNameOf);
  }

  #index(
    { metadata: { namespace: cluster = "", name }, spec: { subscription: owner } }: Delivery,
    exists: boolean,
  ): void {
    // A copy under another name is not the Delivery that the hub and the agent go by.
    if (name !== this.#nameOf(owner)) return;
    for (const [index, key, value] of [
      [this.#byOwner, owner, cluster],
      [this.#byCluster, cluster, owner],
    ] as const) {
      const values = cached(index, key, () => new Set<string>());
      if (exists) values.add(value);
      else if (values.delete(value) && values.size === 0) index.delete(key);
    }
  }
}
