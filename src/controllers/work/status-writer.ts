import { isDeepStrictEqual } from "node:util";
import { fullName } from "../../api/object.ts";
import { type ManifestWork, manifestWorks, type WorkStatus } from "../../api/work/manifest-work.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { WorkQueue } from "../../kube/work-queue.ts";
import type { Delivery } from "./delivery.ts";
import { deletingStatus, statusOf } from "./status.ts";

/** Tells the hub of each work's status when it changes. It has its own queue, so a silent hub delays no repair. */
export class StatusWriter {
  readonly #hub: Cluster;
  readonly #works: Informer<ManifestWork>;
  readonly #deliveryOf: (work: ManifestWork) => Delivery | undefined;
  readonly #queue: WorkQueue;

  constructor(hub: Cluster, works: Informer<ManifestWork>, deliveryOf: (work: ManifestWork) => Delivery | undefined) {
    this.#hub = hub;
    this.#works = works;
    this.#deliveryOf = deliveryOf;
    const backoff = { first: 250, longest: 15_000 };
    this.#queue = new WorkQueue({
      name: "work-status",
      metrics: hub.metrics,
      reconcile: (key) => this.#write(key),
      concurrency: 4,
      clock: hub.clock,
      log: hub.log,
      backoff,
    });
  }

  update(work: ManifestWork): void {
    this.#queue.add(fullName(work.metadata));
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #write(key: string): Promise<number | undefined> {
    const work = this.#works.get(key);
    const wanted = work && this.#statusOf(work);
    if (!work || !wanted) return undefined;
    const status = JSON.parse(JSON.stringify(wanted)) as WorkStatus;
    if (isDeepStrictEqual(status, work.status)) return undefined;

    const { uid, resourceVersion } = work.metadata;
    try {
      const patch = { metadata: { uid, resourceVersion }, status };
      const { metadata } = await this.#hub.client.patch(manifestWorks, work.metadata, patch, {
        subresource: "status",
        metadataOnly: true,
      });
      this.#works.assume({
        ...work,
        status,
        metadata: { ...work.metadata, resourceVersion: metadata.resourceVersion },
      });
    } catch (error) {
      // The work has changed or gone, and the watch is about to say so.
      if (!hasStatus(error, 404, 409)) throw error;
      return hasStatus(error, 409) ? this.#hub.clock.now() + 500 : undefined;
    }
    return undefined;
  }

  /** Nothing is said of a generation that has not been synced. */
  #statusOf(work: ManifestWork): WorkStatus | undefined {
    const now = this.#hub.clock.now();
    if (work.metadata.deletionTimestamp) return deletingStatus(work, now);
    const delivery = this.#deliveryOf(work);
    const last = delivery?.uid === work.metadata.uid ? delivery?.last : undefined;
    return last && last.generation === work.metadata.generation
      ? statusOf(work, last.reports, last.trouble, now)
      : undefined;
  }
}
