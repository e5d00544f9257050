import type { Bundle, Delivery } from "../api/delivery.ts";
import { bundleNamesIn, bundles, deliveries, hasEnded, isEnding } from "../api/delivery.ts";
import { labels } from "../api/keys.ts";
import { manifestWorks } from "../api/work/manifest-work.ts";
import type { Cluster } from "../kube/cluster.ts";
import { forEachConcurrently } from "../kube/concurrency.ts";
import type { KeysOf } from "../kube/control-loop.ts";
import { LoopController } from "../kube/control-loop.ts";
import type { Informer } from "../kube/informer.ts";
import { chunkNameOf } from "./fleet/bundle/chunk.ts";

const bundlesKey = "unused Bundles";
/** A Bundle is stored just before the Delivery that names it, and an agent may still be reading one that was replaced. */
const bundleGrace = 30_000;
const sweepDelay = 5000;

/** No works come if the cluster is no longer chosen. */
const worksTimeout = 600_000;

/** Deletes Deliveries that have ended and Bundles that no Delivery names. Their Subscription may be long gone. */
export class DeliveryCollector extends LoopController {
  readonly #deliveries: Informer<Delivery>;
  readonly #bundles: Informer<Bundle>;
  #unusedSince = new Map<string, number>();
  readonly #startedAt = this.cluster.clock.now();
  #nextSweep: number | undefined;

  constructor(cluster: Cluster) {
    super(cluster, "delivery-collector");
    const sweepLater = (): string[] => (this.#nextSweep === undefined ? [bundlesKey] : []);
    const keysOf: KeysOf<Delivery> = (_before, after, key) => [
      ...(after && hasEnded(after) ? [key] : []),
      ...sweepLater(),
    ];
    this.#deliveries = this.loop.watch(deliveries, keysOf, { replay: true });
    this.#bundles = this.loop.watch(bundles, sweepLater, { metadataOnly: true, replay: true });
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    if (key === bundlesKey) return this.#sweep(signal);
    const delivery = this.#deliveries.get(key);
    if (!delivery || !hasEnded(delivery)) return undefined;
    if (await this.#awaitsWorks(delivery)) return this.cluster.clock.now() + 2000;
    // The version is a precondition, since the cluster may have been chosen again.
    const { uid, resourceVersion } = delivery.metadata;
    await this.cluster.client.delete(deliveries, delivery.metadata, { uid, resourceVersion });
    return undefined;
  }

  /** Until works have been written, only the Delivery says that its charts are installed. */
  async #awaitsWorks({ metadata, spec, status }: Delivery): Promise<boolean> {
    const { client, clock } = this.cluster;
    if (spec.state !== "Released" || !status?.charts) return false;
    if (clock.now() > Math.max(spec.sequence, this.#startedAt) + worksTimeout) return false;
    const selection = { namespace: metadata.namespace, labelSelector: labels.shipment, metadataOnly: true };
    const works = await client.list(manifestWorks, selection);
    return !works.some((work) => work.metadata.name.startsWith(`${metadata.name}-`));
  }

  /** Runs at most every few seconds, as it reads every Delivery. */
  async #sweep(signal: AbortSignal): Promise<number | undefined> {
    const { client, clock } = this.cluster;
    const now = clock.now();
    this.#nextSweep ??= now + sweepDelay;
    if (now < this.#nextSweep) return this.#nextSweep;
    this.#nextSweep = undefined;

    const used = new Set(this.#deliveries.items().flatMap((each) => (isEnding(each) ? [] : bundleNamesIn(each.spec))));
    const unused = this.#bundles.items().filter(({ metadata }) => !used.has(chunkNameOf(metadata.name)));
    const since = new Map(unused.map(({ metadata: { uid = "" } }) => [uid, this.#unusedSince.get(uid) ?? now]));
    this.#unusedSince = since;
    const due = unused.filter(({ metadata: { uid = "" } }) => (since.get(uid) ?? now) + bundleGrace <= now);
    await forEachConcurrently(
      due,
      4,
      ({ metadata }) => client.delete(bundles, metadata, { uid: metadata.uid }),
      signal,
    );
    return due.length < unused.length ? now + sweepDelay : undefined;
  }
}
