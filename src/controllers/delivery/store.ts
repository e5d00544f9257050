import { gunzipSync, gzipSync } from "node:zlib";
import type { Secret } from "../../api/builtin.ts";
import { secrets } from "../../api/builtin.ts";
import type { Bundle, DeliverySpec } from "../../api/delivery.ts";
import { deliveryNameOf, deliveryProtocol } from "../../api/delivery.ts";
import { digestOf } from "../../api/json.ts";
import { labels } from "../../api/keys.ts";
import { typeMeta } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { chunkNameOf } from "../../subscription/fleet/bundle/chunk.ts";
import { importKey, newPrivateKey } from "../../subscription/fleet/bundle/encryption.ts";

/** A Delivery as the agent last received it. */
export interface StoredDelivery {
  readonly spec: DeliverySpec;
  /** The key of each chunk that the spec names, in the same order. */
  readonly keys: readonly string[];
  /** The hub no longer has it. Only its sequence still counts, so that an older one cannot come back. */
  readonly isMissing?: boolean;
}

const prefixes = { delivery: "fleetsync-delivery-", bundle: "fleetsync-bundle-" };
const keySecret = "fleetsync-agent-key";

/** The agent's private key, Deliveries and Bundles, in Secrets of its own namespace. With these it needs no hub. */
export class DeliveryStore {
  readonly #client: KubeClient;
  readonly #namespace: string;

  constructor(client: KubeClient, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
  }

  /** A key that is lost or damaged is replaced. The hub then encrypts for the new one. */
  async privateKey(): Promise<string> {
    const stored = (await this.#read(keySecret))?.toString();
    if (stored && (await importKey(stored).catch(() => undefined))) return stored;
    const key = await newPrivateKey();
    await this.#write(keySecret, "key", Buffer.from(key));
    return key;
  }

  /** By Subscription. One that cannot be read is left out, and so is received again. */
  async deliveries(): Promise<Map<string, StoredDelivery>> {
    const found = new Map<string, StoredDelivery>();
    for (const { data } of await this.#client.list(secrets, this.#selection("delivery"))) {
      try {
        const stored: StoredDelivery = JSON.parse(gunzipSync(Buffer.from(data?.content ?? "", "base64")).toString());
        if (stored.spec.format <= deliveryProtocol) found.set(stored.spec.subscription, stored);
      } catch {
        // The hub still has it.
      }
    }
    return found;
  }

  saveDelivery(stored: StoredDelivery): Promise<void> {
    const name = prefixes.delivery + deliveryNameOf(stored.spec.subscription);
    return this.#write(name, "delivery", gzipSync(JSON.stringify(stored)));
  }

  deleteDelivery(subscription: string): Promise<void> {
    return this.#delete(prefixes.delivery + deliveryNameOf(subscription));
  }

  async bundle(name: string): Promise<Bundle["spec"] | undefined> {
    const content = await this.#read(prefixes.bundle + name);
    return content && JSON.parse(content.toString());
  }

  saveBundle({ metadata, spec }: Bundle): Promise<void> {
    return this.#write(prefixes.bundle + metadata.name, "bundle", Buffer.from(JSON.stringify(spec)), spec.subscription);
  }

  /** Deletes one Subscription's Bundles, but for those of the given chunks. */
  async deleteBundles(subscription: string, keep: readonly string[]): Promise<void> {
    const selection = { ...this.#selection("bundle", subscription), metadataOnly: true };
    for (const { metadata } of await this.#client.list(secrets, selection))
      if (!keep.includes(chunkNameOf(metadata.name.slice(prefixes.bundle.length)))) await this.#delete(metadata.name);
  }

  #selection(type: string, subscription?: string): { namespace: string; labelSelector: string } {
    return { namespace: this.#namespace, labelSelector: `${labels.agentStore}=${labelOf(type, subscription)}` };
  }

  async #read(name: string): Promise<Buffer | undefined> {
    const content = (await this.#client.get(secrets, { namespace: this.#namespace, name }))?.data?.content;
    return content === undefined ? undefined : Buffer.from(content, "base64");
  }

  async #write(name: string, type: string, content: Buffer, subscription?: string): Promise<void> {
    const secret: Secret = {
      ...typeMeta(secrets),
      metadata: { namespace: this.#namespace, name, labels: { [labels.agentStore]: labelOf(type, subscription) } },
      data: { content: content.toString("base64") },
    };
    const options = { metadataOnly: true };
    // An update, since the server reads an apply as YAML, which is slow for a long text.
    const replaced = await this.#client.replace(secrets, secret, options).catch(ignoreNotFound);
    if (!replaced) await this.#client.create(secrets, secret, options);
  }

  #delete(name: string): Promise<void> {
    return this.#client.delete(secrets, { namespace: this.#namespace, name });
  }
}

function labelOf(type: string, subscription: string | undefined): string {
  return subscription ? `${type}-${digestOf(subscription)}` : type;
}
