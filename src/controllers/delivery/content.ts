import type { Bundle } from "../../api/delivery.ts";
import { bundleNamesIn, bundles } from "../../api/delivery.ts";
import { digestOf } from "../../api/json.ts";
import { messageOf, Problem } from "../../api/problem.ts";
import type { KubeClient } from "../../kube/client.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { openChunk, readChunk } from "../../subscription/fleet/bundle/chunk.ts";
import { withValues } from "../../subscription/fleet/targets/substitute.ts";
import type { DeliveryStore, StoredDelivery } from "./store.ts";

/** Opens one Delivery's chunks. It keeps the last ones, so that a change costs only the chunk that it is in. */
export class ContentLoader {
  readonly #store: DeliveryStore;
  #chunks = new Map<string, readonly Manifest[]>();
  #last: { id: string; manifests: readonly Manifest[] } | undefined;

  constructor(store: DeliveryStore) {
    this.#store = store;
  }

  /**
   * The objects, in order of file. A Bundle that this cluster has no copy of is fetched through `hub`, and stored.
   * Throws a Problem if any cannot be had: a part of the objects is never taken for the whole.
   */
  async load(
    { spec, keys }: StoredDelivery,
    hub: KubeClient | undefined,
    signal: AbortSignal,
  ): Promise<readonly Manifest[]> {
    const names = bundleNamesIn(spec);
    const id = digestOf([names, spec.values]);
    if (this.#last?.id === id) return this.#last.manifests;

    const chunks = new Map<string, readonly Manifest[]>();
    const open = async ([index, name]: [number, string]): Promise<void> => {
      chunks.set(name, this.#chunks.get(name) ?? (await this.#open(name, keys[index] ?? "", hub)));
    };
    await forEachConcurrently([...names.entries()], 4, open, signal);
    signal.throwIfAborted();
    const manifests = withValues(names.flatMap((name) => chunks.get(name) ?? []).sort(byOrigin), spec.values);
    this.#chunks = chunks;
    this.#last = { id, manifests };
    return manifests;
  }

  async #open(name: string, key: string, hub: KubeClient | undefined): Promise<Manifest[]> {
    const openFrom = async (
      getBundle: (part: string) => Promise<Bundle["spec"] | undefined>,
    ): Promise<Manifest[] | undefined> => {
      const ciphertext = await readChunk(name, getBundle);
      return ciphertext ? openChunk(ciphertext, key) : undefined;
    };
    const stored = await openFrom((part) => this.#store.bundle(part)).catch(() => undefined);
    if (stored) return stored;

    const fetched: Bundle[] = [];
    const fetch = async (part: string): Promise<Bundle["spec"] | undefined> => {
      const bundle = await hub?.get(bundles, { name: part });
      if (bundle) fetched.push(bundle);
      return bundle?.spec;
    };
    const manifests = await openFrom(fetch).catch((error: unknown) => {
      throw new Problem("BundleUnreadable", `cannot read Bundle ${name}: ${messageOf(error)}`, { cause: error });
    });
    if (!manifests) throw new Problem("BundleUnreadable", `Bundle ${name} is missing; the hub stores it again`);
    for (const bundle of fetched) await this.#store.saveBundle(bundle);
    return manifests;
  }
}

function byOrigin({ origin: a }: Manifest, { origin: b }: Manifest): number {
  return a.file === b.file ? (a.line ?? 0) - (b.line ?? 0) : a.file < b.file ? -1 : 1;
}
