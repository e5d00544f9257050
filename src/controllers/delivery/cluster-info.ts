import { isDeepStrictEqual } from "node:util";
import type { ClusterInfo } from "../../api/delivery.ts";
import { clusterInfos, deliveryProtocol } from "../../api/delivery.ts";
import { typeMeta, untrackedFields } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { OpenShiftFacts } from "../../api/upgrade/openshift-facts.ts";
import { readFacts } from "../../clusterversion/facts.ts";
import { sleep } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { ServedObjects } from "../../kube/served-objects.ts";
import { byApiVersion, readServedKinds } from "../../subscription/render/helm/capabilities.ts";

export interface PublisherOptions {
  readonly spoke: Cluster;
  readonly hub: Cluster;
  readonly clusterName: string;
  readonly publicKey: string;
}

const onlyKey = "ClusterInfo";
/** Most changes of a ClusterVersion change no fact, and must not cost a reading of the kinds. */
const factsKey = "OpenShift";
/** An aggregated API comes and goes with no event, and so does an upgrade of the cluster. */
const refreshInterval = 60_000;
/** Discovery lags a CRD's event, and a new role lags the hub's acceptance, by less than this. */
const lag = 3000;

/** Keeps the cluster's ClusterInfo on the hub current. */
export class ClusterInfoPublisher extends LoopController {
  readonly #options: PublisherOptions;
  readonly #infos: Informer<ClusterInfo>;
  readonly #versionObjects: ServedObjects;
  #facts: OpenShiftFacts | undefined;
  #recheckUntil = 0;
  #refusedSince: number | undefined;
  #isPublished: boolean | undefined;
  #publishing: Promise<unknown> = Promise.resolve();

  constructor(options: PublisherOptions) {
    const { hub, spoke, clusterName } = options;
    super(hub, "cluster-info", { concurrency: 1, backoff: { first: 250, longest: 30_000 } });
    this.#options = options;
    this.#infos = this.loop.watch(clusterInfos, () => [onlyKey], { namespace: clusterName, optional: true });
    const kindsChanged = (): void => {
      this.#recheckUntil = hub.clock.now() + lag;
      this.loop.add(onlyKey);
    };
    this.#versionObjects = new ServedObjects(spoke, () => this.loop.add(factsKey));
    this.loop.onStop(spoke.onKindsChanged(kindsChanged), () => this.#versionObjects.stop());
  }

  /**
   * Whether the hub has this cluster's ClusterInfo, and so can send it Deliveries. It is false only if the hub lacks
   * the kind or refuses it, and undefined while that is not known. Call it once the cluster has been accepted.
   */
  async isPublished(): Promise<boolean | undefined> {
    if (this.#isPublished) return true;
    const { clock } = this.cluster;
    this.#refusedSince ??= clock.now();
    for (;;) {
      const error = await this.#publish().then(
        () => undefined,
        (failure: unknown) => failure,
      );
      if (!hasStatus(error, 403)) return this.#isPublished;
      if (clock.now() >= this.#refusedSince + lag) return false;
      await sleep(clock, 200, this.cluster.client.connection.closed);
    }
  }

  protected override async started(): Promise<void> {
    this.loop.add(onlyKey);
  }

  protected async reconcile(key: string): Promise<number | undefined> {
    if (key === factsKey) {
      if (!isDeepStrictEqual(await this.#readFacts(), this.#facts)) this.loop.add(onlyKey);
      return undefined;
    }
    const { clock } = this.cluster;
    // On a hub that takes no ClusterInfo, each report of the cluster's status tries again.
    if (!this.#isPublished) return clock.now() + (this.#isPublished === false ? refreshInterval : 1000);
    await this.#publish();
    return clock.now() + (clock.now() < this.#recheckUntil ? 500 : refreshInterval);
  }

  /** One at a time, so that an older reading of the kinds cannot overwrite a newer one. */
  #publish(): Promise<void> {
    const published = this.#publishing.then(() => this.#write());
    this.#publishing = published.catch(() => {});
    return published;
  }

  /** Facts that cannot be read must not keep the cluster from its Deliveries. */
  #readFacts(): Promise<OpenShiftFacts | undefined> {
    return readFacts(this.#versionObjects.list).catch((error: unknown) => {
      this.cluster.log.warn({ error: messageOf(error) }, "OpenShift's version was not read");
      return this.#facts;
    });
  }

  async #write(): Promise<void> {
    const { spoke, hub, clusterName: name, publicKey } = this.#options;
    const described = await describeCluster(spoke, publicKey);
    this.#facts = await this.#readFacts();
    const spec = { ...described, ...(this.#facts && { openshift: this.#facts }) };
    const metadata = { namespace: name, name };
    try {
      const current = this.#infos.get(metadata) ?? (await hub.client.get(clusterInfos, metadata));
      if (!isDeepStrictEqual(current?.spec, spec)) {
        const { resourceVersion } = current?.metadata ?? {};
        const info = {
          ...typeMeta(clusterInfos),
          metadata: { ...metadata, resourceVersion, ...untrackedFields },
          spec,
        };
        this.#infos.assume(
          await (current ? hub.client.replace(clusterInfos, info) : hub.client.create(clusterInfos, info)),
        );
      }
      this.#isPublished = true;
    } catch (error) {
      if (hasStatus(error, 404) && error.details.kind !== "namespaces") this.#isPublished = false;
      throw error;
    }
  }
}

export async function describeCluster(spoke: Cluster, publicKey: string): Promise<ClusterInfo["spec"]> {
  const { kubeVersion, kinds, unreadable } = await readServedKinds(spoke);
  return {
    protocol: deliveryProtocol,
    verifies: true,
    readsSessionKeys: true,
    publicKey,
    kubeVersion,
    kinds: byApiVersion(kinds),
    ...(unreadable && { unreadable }),
  };
}
