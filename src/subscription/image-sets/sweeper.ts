import { type ClusterImageSet, clusterImageSets } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { isProtected } from "../../apply/live/live-object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { Informer } from "../../kube/informer.ts";
import type { Gate } from "../schedule/gate.ts";
import type { HiddenBecause } from "./hiding.ts";
import { findReferrers, findSetsInUse } from "./references.ts";

const inUse: HiddenBecause = "in-use";
const onlyKey = "hidden ClusterImageSets";

/** The gate of a set's owner. Undefined if the set is another process's to delete. */
export type GateLookup = (owner: string, now: number) => Gate | undefined;

/** Deletes the sets that were hidden instead of pruned, once nothing refers to them. Their Subscription may be long gone. */
export class ImageSetSweeper extends LoopController {
  readonly #gateOf: GateLookup;
  readonly #hidden: Informer<ClusterImageSet>;
  /** By kind. Open only while a set waits, and holding no more than the name that each object refers to. */
  readonly #referrers = new Map<string, Informer<KubeObject, string>>();
  /** The Subscriptions whose pause or time window holds a set back. */
  readonly #gated = new Set<string>();

  constructor(cluster: Cluster, gateOf: GateLookup) {
    super(cluster, "image-sets", { concurrency: 1, conflictRetry: "backoff" });
    this.#gateOf = gateOf;
    const labelSelector = `${imageSetLabels.hidden}=${inUse}`;
    this.#hidden = this.loop.watch(clusterImageSets, () => [onlyKey], {
      labelSelector,
      metadataOnly: true,
      replay: true,
    });
    this.loop.onStop(() => this.#unwatchReferrers());
  }

  /** Call when a Subscription has changed, since its gate may have opened. */
  ownerChanged(owner: string): void {
    if (this.#gated.has(owner)) this.loop.add(onlyKey);
  }

  protected async reconcile(_key: string, signal: AbortSignal): Promise<number | undefined> {
    const { client, log } = this.cluster;
    if (this.#findDue().due.length === 0) {
      this.#unwatchReferrers();
      return this.#findDue().nextOpening;
    }
    // The watches first, so that a reference which ends just after the list is still noticed.
    await this.#watchReferrers();
    const used = await findSetsInUse(this.cluster);
    const { due, nextOpening } = this.#findDue();
    for (const { metadata } of due.filter((set) => !used.has(set.metadata.name))) {
      signal.throwIfAborted();
      // The version is a precondition, since a Subscription may have declared the set again.
      await client.delete(clusterImageSets, metadata, { uid: metadata.uid, resourceVersion: metadata.resourceVersion });
      log.info({ object: `ClusterImageSet ${metadata.name}` }, "deleted, as nothing refers to it any more");
    }
    return nextOpening;
  }

  /** This is the rest of a Subscription's pruning, so it waits at that Subscription's gate. */
  #findDue(): { due: ClusterImageSet[]; nextOpening: number | undefined } {
    const now = this.cluster.clock.now();
    let nextOpening: number | undefined;
    this.#gated.clear();
    const due = this.#hidden.items().filter((set) => {
      const owner = set.metadata.annotations?.[annotations.hostingSubscription];
      const gate = owner && this.#gateOf(owner, now);
      if (!gate) return false;
      if (isProtected(set) || set.metadata.deletionTimestamp) return false;
      if (gate.state === "open") return true;
      this.#gated.add(owner);
      if (gate.until !== undefined) nextOpening = Math.min(nextOpening ?? gate.until, gate.until);
      return false;
    });
    return { due, nextOpening };
  }

  async #watchReferrers(): Promise<void> {
    const { client, clock, log } = this.cluster;
    for (const { resource, setOf } of await findReferrers(this.cluster)) {
      let informer = this.#referrers.get(resource.kind);
      if (!informer) {
        informer = new Informer<KubeObject, string>({ client, clock, log, resource, selection: {}, keep: setOf });
        informer.listen((before, after) => {
          if (before && before !== after && this.#hidden.get(before)) this.loop.add(onlyKey);
        });
        this.#referrers.set(resource.kind, informer);
      }
      await informer.ready();
    }
  }

  #unwatchReferrers(): void {
    for (const informer of this.#referrers.values()) informer.stop();
    this.#referrers.clear();
  }
}
