import { randomUUID } from "node:crypto";
import { type ConfigMap, configMaps } from "../../api/builtin.ts";
import { digestOf } from "../../api/json.ts";
import { type Named, typeMeta } from "../../api/object.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { WorkQueue } from "../../kube/work-queue.ts";

export const relayName = "fleetsync-webhooks";

/** Long enough for a stalled watch to be noticed and resumed. */
const retention = 60 * 60_000;

/**
 * Passes accepted deliveries among a hub's replicas, since a Service may pick a standby or another shard. They share
 * one ConfigMap, with an entry for each Channel: its name, the time, and who wrote it.
 */
export class WebhookRelay {
  readonly #cluster: Cluster;
  readonly #target: Named;
  readonly #sender = randomUUID();
  readonly #informer: Informer<ConfigMap>;
  readonly #queue: WorkQueue;
  readonly #cleanUps: Cancel[];

  /** `onDelivery` hears of the other replicas' deliveries. */
  constructor(cluster: Cluster, namespace: string, onDelivery: (channel: string) => void) {
    const { watches, clock, log, metrics } = cluster;
    const { informer, release } = watches.open(configMaps, { namespace, fieldSelector: `metadata.name=${relayName}` });
    this.#cluster = cluster;
    this.#target = { namespace, name: relayName };
    this.#informer = informer;
    const reconcile = (channel: string): Promise<undefined> => this.#post(channel);
    this.#queue = new WorkQueue({ name: "webhook-relay", reconcile, concurrency: 1, clock, log, metrics });
    const stopListening = informer.listen((before, after) => {
      for (const [key, entry] of Object.entries(after?.data ?? {})) {
        const [channel = "", , sender] = entry.split(" ");
        if (entry !== before?.data?.[key] && sender !== this.#sender) onDelivery(channel);
      }
    });
    this.#cleanUps = [stopListening, release];
  }

  /** A failure is tried again. */
  send(channel: string): void {
    this.#queue.add(channel);
  }

  async stop(): Promise<void> {
    await this.#queue.stop();
    for (const cleanUp of this.#cleanUps) cleanUp();
  }

  async #post(channel: string): Promise<undefined> {
    const { client, clock } = this.#cluster;
    const old = Object.entries(this.#informer.get(this.#target)?.data ?? {})
      .filter(([, entry]) => !(clock.now() - Number(entry.split(" ")[1]) < retention))
      .map(([key]) => [key, null]);
    const data = { [digestOf(channel)]: `${channel} ${clock.now()} ${this.#sender}` };
    const patch = { data: { ...Object.fromEntries(old), ...data } };
    if (await client.patch(configMaps, this.#target, patch, { metadataOnly: true }).catch(ignoreNotFound)) return;
    await client.create(configMaps, { ...typeMeta(configMaps), metadata: this.#target, data });
  }
}
