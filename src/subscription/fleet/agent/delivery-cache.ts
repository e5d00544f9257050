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
  readonly #byOwner = new Map<string, Map<string, Delivery>>();
  readonly #byCluster = new Map<string, Map<string, Delivery>>();
  readonly #names = new RecentlyUsed<string, string>(1000, () => 1);
  readonly #stopListening: Cancel;

  constructor(hub: Cluster, { onDelivery, onInfo }: DeliveryListeners) {
    const { client, clock, log } = hub;
    this.#hub = hub;
    this.#deliveries = hub.watches.open(deliveries);
    this.#stopListening = this.#deliveries.informer.listen((before, after) => {
      for (const each of [before, after]) if (each) this.#index(each);
      onDelivery((after ?? before) as Delivery, after !== undefined);
    });
    for (const delivery of this.#deliveries.informer.items()) this.#index(delivery);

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
    return new Map(this.#byOwner.get(owner));
  }

  /** Other Subscriptions' Deliveries for the same cluster. */
  othersOn(cluster: string, owner: string): Delivery[] {
    return [...(this.#byCluster.get(cluster) ?? [])].flatMap(([other, delivery]) =>
      other === owner ? [] : [delivery],
    );
  }

  infoOf(cluster: string): AgentInfo | undefined {
    return this.#infos.get({ namespace: cluster, name: cluster });
  }

  /** Throws a 409 if the spec is no longer that of `current`. The agent's reports are no conflict. */
  async write(cluster: string, current: Delivery | undefined, spec: DeliverySpec): Promise<void> {
    const stored = await writeDelivery(this.#hub.client, cluster, current, spec);
    this.#deliveries.informer.assume(stored);
    this.#index(stored);
  }

  stop(): void {
    this.#stopListening();
    this.#deliveries.release();
    this.#infos.stop();
  }

  /** Brings the indexes in line with the watch cache, for the owner and the cluster of this Delivery. */
  #index({ metadata: { namespace: cluster = "" }, spec: { subscription: owner } }: Delivery): void {
    // A copy under another name is not the Delivery that the hub and the agent go by.
    const found = this.#deliveries.informer.get({
      namespace: cluster,
      name: cached(this.#names, owner, deliveryNameOf),
    });
    for (const [index, key, inner] of [
      [this.#byOwner, owner, cluster],
      [this.#byCluster, cluster, owner],
    ] as const) {
      const entries = cached(index, key, () => new Map<string, Delivery>());
      if (found?.spec.subscription === owner) entries.set(inner, found);
      else entries.delete(inner);
      if (entries.size === 0) index.delete(key);
    }
  }
}
