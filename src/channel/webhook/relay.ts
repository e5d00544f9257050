import { randomUUID } from "node:crypto";
import { type ConfigMap, configMaps } from "../../api/builtin.ts";
import { digestOf } from "../../api/json.ts";
import { type Named, typeMeta } from "../../api/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ControlLoop, type KeysOf } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";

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
  readonly #loop: ControlLoop;

  /** `onDelivery` hears of the other replicas' deliveries. */
  constructor(cluster: Cluster, namespace: string, onDelivery: (channel: string) => void) {
    this.#cluster = cluster;
    this.#target = { namespace, name: relayName };
    const options = { concurrency: 1, conflictRetry: "backoff" } as const;
    this.#loop = new ControlLoop(cluster, "webhook-relay", (channel) => this.#post(channel), options);
    // It returns no key, since the loop's keys are this replica's own deliveries.
    const receive: KeysOf<ConfigMap> = (before, after) => {
      for (const [key, entry] of Object.entries(after?.data ?? {})) {
        const [channel = "", , sender] = entry.split(" ");
        if (entry !== before?.data?.[key] && sender !== this.#sender) onDelivery(channel);
      }
      return [];
    };
    const fieldSelector = `metadata.name=${relayName}`;
    this.#informer = this.#loop.watch(configMaps, receive, { namespace, fieldSelector, optional: true });
    void this.#loop.start();
  }

  /** A failure is tried again. */
  send(channel: string): void {
    this.#loop.add(channel);
  }

  stop(): Promise<void> {
    return this.#loop.stop();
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
