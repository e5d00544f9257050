import { cached, RecentlyUsed } from "../../../api/collections.ts";
import type { Bundle, Delivery } from "../../../api/delivery.ts";
import { bundleNamesIn, bundles } from "../../../api/delivery.ts";
import { toJson } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { parseFullName, untrackedFields } from "../../../api/object.ts";
import { mebibyte } from "../../../api/quantity.ts";
import { Inventory } from "../../../apply/inventory/inventory.ts";
import type { Cancel } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { forEachConcurrently } from "../../../kube/concurrency.ts";
import type { SharedWatch } from "../../../kube/watches.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Chunk } from "../bundle/chunk.ts";
import { bundlesOf, openRedacted, partNames, readChunk } from "../bundle/chunk.ts";

/** How much JSON of opened chunks is kept for plans and departures. */
const openedBytes = 16 * mebibyte;

/** The hub's Bundles. It watches their names alone, so its memory does not follow their content. */
export class BundleStore {
  readonly #hub: Cluster;
  readonly #watch: SharedWatch<Bundle>;
  readonly #stopListening: Cancel;
  readonly #writing = new Map<string, Promise<void>>();
  readonly #opened = new RecentlyUsed<string, { manifests: Manifest[]; bytes: number }>(
    openedBytes,
    ({ bytes }) => bytes,
  );
  readonly #opening = new Map<string, Promise<Manifest[] | undefined>>();

  /** `onDeleted` is given the Subscription that a deleted Bundle belonged to. */
  constructor(hub: Cluster, onDeleted: (owner: string) => void) {
    this.#hub = hub;
    this.#watch = hub.watches.open(bundles, { metadataOnly: true });
    this.#stopListening = this.#watch.informer.listen((before, after) => {
      if (!after) onDeleted(before?.metadata.annotations?.[annotations.hostingSubscription] ?? "");
    });
  }

  /** Throws while the Bundles cannot be listed. */
  ready(): Promise<void> {
    return this.#watch.informer.ready();
  }

  has(chunk: string): boolean {
    const parts = this.#watch.informer.get(chunk)?.metadata.annotations?.[annotations.parts];
    return parts !== undefined && partNames(chunk, Number(parts)).every((name) => this.#watch.informer.get(name));
  }

  /** Stores those of the chunks that are not stored yet: each once, however many clusters ask at the same time. */
  async store(chunks: readonly Chunk[], owner: string, salt: string): Promise<void> {
    const write = (chunk: Chunk): Promise<void> =>
      this.#write(chunk, owner, salt).finally(() => this.#writing.delete(chunk.name));
    await forEachConcurrently(chunks, 4, async (chunk) => {
      if (!this.has(chunk.name)) await cached(this.#writing, chunk.name, () => write(chunk));
    });
  }

  /** A Delivery's objects, with their secret values redacted. Undefined if a Bundle, or the salt to open it, is gone. */
  async read({ spec }: Delivery): Promise<Manifest[] | undefined> {
    let salt: Promise<string | undefined> | undefined;
    const saltOnce = (): Promise<string | undefined> => (salt ??= this.#saltOf(spec.subscription));
    const manifests: Manifest[][] = [];
    for (const name of bundleNamesIn(spec)) {
      const open = (): Promise<Manifest[] | undefined> =>
        this.#open(name, saltOnce).finally(() => this.#opening.delete(name));
      const chunk = this.#opened.get(name)?.manifests ?? (await cached(this.#opening, name, open));
      if (!chunk) return undefined;
      manifests.push(chunk);
    }
    return manifests.flat();
  }

  stop(): void {
    this.#stopListening();
    this.#watch.release();
  }

  async #write(chunk: Chunk, owner: string, salt: string): Promise<void> {
    const { client } = this.#hub;
    const parts = await bundlesOf(chunk, owner, salt);
    // Parts that are left of an earlier attempt were encrypted with other random numbers, and would not fit.
    for (const { metadata } of parts) if (parts.length > 1) await client.delete(bundles, metadata);
    for (const part of parts.toReversed()) {
      const bundle = { ...part, metadata: { ...part.metadata, ...untrackedFields } };
      const stored = await client.create(bundles, bundle, { metadataOnly: true });
      this.#watch.informer.assume(stored);
    }
  }

  async #open(name: string, saltOf: () => Promise<string | undefined>): Promise<Manifest[] | undefined> {
    const salt = await saltOf();
    const ciphertext = await readChunk(name, (part) =>
      this.#hub.client.get(bundles, { name: part }).then((each) => each?.spec),
    );
    const manifests = salt && ciphertext && (await openRedacted(name, ciphertext, salt).catch(() => undefined));
    if (!manifests) return undefined;
    this.#opened.set(name, { manifests, bytes: toJson(manifests).length });
    return manifests;
  }

  async #saltOf(owner: string): Promise<string | undefined> {
    const inventory = await Inventory.load(this.#hub.client, { kind: "Subscription", ...parseFullName(owner) });
    return inventory.checkpoint.fleet?.salt;
  }
}
