import type { DeliverySpec, DeliveryStatus } from "../../api/delivery.ts";
import { bundleNamesIn, deliveryProtocol } from "../../api/delivery.ts";
import type { ObjectRef } from "../../api/object.ts";
import { parseFullName } from "../../api/object.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import { truncate } from "../../api/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { earliest } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import { nothingLoaded } from "../../manifest/manifest.ts";
import type { ImportedKey } from "../../subscription/fleet/bundle/encryption.ts";
import { unwrapKeys } from "../../subscription/fleet/bundle/encryption.ts";
import { Rights } from "../../subscription/ownership/trust.ts";
import { Rendering } from "../../subscription/render/rendering.ts";
import { gateAt } from "../../subscription/schedule/gate.ts";
import type { Applied, ApplierOptions } from "./applier.ts";
import { DeliveryApplier } from "./applier.ts";
import { ContentLoader } from "./content.ts";
import type { DeliveryStore, StoredDelivery } from "./store.ts";

/** What the agent knows of the hub's side of one Delivery. */
export interface DeliveryOnHub {
  readonly client: KubeClient;
  /** Undefined means that the hub has listed its Deliveries, and lacks this one. */
  readonly spec: DeliverySpec | undefined;
}

interface ReceiverOptions extends ApplierOptions {
  /** Called before a spec is acted on. */
  onSpec(): void;
}

/** Keeps one Delivery: takes in newer specs from the hub, stores them on this cluster, and applies the newest. */
export class DeliveryReceiver {
  /** What to tell the hub. */
  status: DeliveryStatus | undefined;
  readonly #options: ReceiverOptions;
  readonly #store: DeliveryStore;
  readonly #privateKey: ImportedKey;
  readonly #applier: DeliveryApplier;
  #content: ContentLoader;
  #stored: StoredDelivery | undefined;
  #rendering: Rendering | undefined;
  #adopted: string | undefined;
  #keptBundles: string | undefined;
  #restores = 0;

  constructor(
    options: ReceiverOptions,
    store: DeliveryStore,
    privateKey: ImportedKey,
    stored: StoredDelivery | undefined,
  ) {
    this.#options = options;
    this.#store = store;
    this.#privateKey = privateKey;
    this.#applier = new DeliveryApplier(options);
    this.#content = new ContentLoader(store);
    this.#stored = stored;
  }

  /** The spec in force. */
  get spec(): DeliverySpec | undefined {
    return this.#stored?.isMissing ? undefined : this.#stored?.spec;
  }

  /** Nothing is left of it, here or on the hub. */
  get isGone(): boolean {
    return !this.#stored && !this.status;
  }

  /** Until its objects have been loaded, a Delivery is taken to declare everything. */
  declares(ref: ObjectRef): boolean {
    const { spec } = this;
    if (!spec || spec.state === "Withdrawn") return false;
    if (!this.#rendering || spec.state !== "Active") return true;
    return new Rights(parseFullName(spec.subscription).namespace, spec.settings).placesAt(
      this.#rendering.named(ref),
      ref,
    );
  }

  /** `hub` is absent while the hub has not been heard from. Returns the time at which to run again. */
  async reconcile(hub: DeliveryOnHub | undefined, signal: AbortSignal): Promise<number | undefined> {
    const { clock, client } = this.#options.spoke;
    if (this.#restores !== client.restores.count) {
      // This cluster has been restored, and with it our copies of the Bundles.
      this.#restores = client.restores.count;
      this.#content = new ContentLoader(this.#store);
      this.#keptBundles = undefined;
    }
    if (hub && !hub.spec) return this.#forget();
    const offered = hub?.spec;
    const problem = hub && offered && (await this.#receive(offered, hub.client, signal));
    const stored = this.#stored;
    const sequence = stored?.spec.sequence ?? 0;
    let wakeAt: number | undefined;
    try {
      if (stored && !stored.isMissing) {
        const isCurrent = !offered || offered.sequence === sequence;
        const applied = await this.#apply(stored, hub?.client, isCurrent, signal);
        wakeAt = applied.wakeAt;
        // With nothing new to say, as during a pause, the last report stands.
        this.status = applied.status
          ? { ...applied.status, sequence, digest: stored.spec.digest }
          : { ...this.status, sequence };
        if (isCurrent) await this.#deleteUnusedBundles(stored.spec);
      } else if (stored) this.status = { sequence };
    } catch (error) {
      if (stored && !signal.aborted && !hasStatus(error, 409))
        this.status = failureOf(stored.spec, asProblem(error, "SyncFailed"));
      throw error;
    }
    if (!problem || !offered) return wakeAt;
    this.status = failureOf(offered, problem);
    return earliest(wakeAt, clock.now() + 2000);
  }

  stop(): void {
    this.#applier.close();
  }

  /** Stores a spec that is newer than the one in force, once all its Bundles are here. Returns why it could not. */
  async #receive(spec: DeliverySpec, hub: KubeClient, signal: AbortSignal): Promise<Problem | undefined> {
    const last = this.#stored;
    const isNewer =
      !last || spec.sequence > last.spec.sequence || (last.isMissing && spec.sequence === last.spec.sequence);
    if (!isNewer || (this.status?.isDone && this.status.sequence === spec.sequence)) return undefined;
    if (spec.format > deliveryProtocol)
      return new Problem("BundleUnreadable", `the Delivery has format ${spec.format}; upgrade the agent to read it`);
    try {
      const stored = { spec, keys: hasContent(spec) ? await this.#keysOf(spec) : [] };
      if (hasContent(spec)) await this.#content.load(stored, hub, signal);
      await this.#store.saveDelivery(stored);
      this.#stored = stored;
    } catch (error) {
      if (signal.aborted) throw error;
      return asProblem(error, "BundleUnreadable");
    }
    return undefined;
  }

  /** Apart from receiving, so that a failure or a restart in between leaves no copy behind. */
  async #deleteUnusedBundles(spec: DeliverySpec): Promise<void> {
    const names = hasContent(spec) ? bundleNamesIn(spec) : [];
    if (this.#keptBundles === names.join()) return;
    await this.#store.deleteBundles(spec.subscription, names);
    this.#keptBundles = names.join();
  }

  async #keysOf(spec: DeliverySpec): Promise<string[]> {
    const last = this.#stored;
    // So that a pause still arrives after the private key was lost.
    if (last?.keys.length && bundleNamesIn(last.spec).join() === bundleNamesIn(spec).join()) return [...last.keys];
    try {
      const wrapped = [spec.objects, spec.generated ?? []].flat();
      return (await Promise.all(wrapped.map(({ keys }) => unwrapKeys(keys, this.#privateKey)))).flat();
    } catch {
      throw new Problem("BundleUnreadable", "the Delivery was encrypted for another key; the hub encrypts it again");
    }
  }

  async #apply(
    stored: StoredDelivery,
    hub: KubeClient | undefined,
    isCurrent: boolean,
    signal: AbortSignal,
  ): Promise<Applied> {
    const { spec } = stored;
    this.#options.onSpec();
    const gate = gateAt(spec.gate, this.#options.spoke.clock.now());
    if (!hasContent(spec)) {
      this.#rendering = undefined;
      this.#content = new ContentLoader(this.#store);
      // The hub may have changed its mind since.
      if (!isCurrent) return {};
      if (spec.state === "Released") return this.#release(spec);
      if (gate.state !== "open") return { wakeAt: gate.until };
      if (spec.adopt) await this.#applier.adopt(spec, []);
      return this.#applier.withdraw(spec, signal);
    }

    const manifests = await this.#content.load(stored, hub, signal);
    if (this.#rendering?.manifests !== manifests) this.#rendering = new Rendering({ ...nothingLoaded, manifests });
    if (spec.adopt && spec.adopt !== this.#adopted) await this.#applier.adopt(spec, manifests);
    this.#adopted = spec.adopt;
    if (spec.state === "Adopting") return { status: { isDone: true } };

    if (gate.state === "open") {
      const { status, wakeAt } = await this.#applier.apply(spec, manifests, isCurrent, signal);
      return { status, wakeAt: earliest(wakeAt, gate.until) };
    }
    // An adoption's report must not pass for one on the objects.
    const last = this.status?.digest === spec.digest && !this.status.isDone ? this.status : undefined;
    if (!last) this.status = undefined;
    const observed = gate.state === "closed" && last && (await this.#applier.observe(spec, manifests, signal));
    return { status: observed ? { ...last, ...observed } : undefined, wakeAt: gate.until };
  }

  /** A release discards the inventory, so after that only the last report says which charts are installed. */
  async #release({ sequence }: DeliverySpec): Promise<Applied> {
    const last = this.status;
    if (last?.isDone && last.sequence === sequence) return {};
    const { status } = await this.#applier.release();
    return { status: { ...status, charts: status?.charts ?? last?.charts } };
  }

  /** A Delivery that vanishes is no order. Its objects and its inventory stay, and nothing is written to them. */
  async #forget(): Promise<undefined> {
    const stored = this.#stored;
    const hasEnded = stored && !hasContent(stored.spec) && this.status?.isDone;
    this.#applier.close();
    this.#rendering = undefined;
    this.#content = new ContentLoader(this.#store);
    if (stored && !stored.isMissing) {
      const { subscription } = stored.spec;
      await this.#store.deleteBundles(subscription, []);
      const missing = { spec: stored.spec, keys: [], isMissing: true };
      await (hasEnded ? this.#store.deleteDelivery(subscription) : this.#store.saveDelivery(missing));
      this.#stored = hasEnded ? undefined : missing;
      if (!hasEnded)
        this.#options.spoke.log.warn({ subscription }, "a Delivery is missing from the hub; its objects stay");
    }
    this.status = undefined;
    return undefined;
  }
}

function hasContent({ state }: DeliverySpec): boolean {
  return state === "Active" || state === "Adopting";
}

function failureOf({ sequence, digest }: DeliverySpec, { reason, message }: Problem): DeliveryStatus {
  return { sequence, digest, failure: { reason, message: truncate(message, 1500) } };
}
