import { fullName } from "../../api/object.ts";
import { type ManifestWork, manifestWorks, type WorkStatus } from "../../api/work/manifest-work.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import type { Delivery } from "./delivery.ts";
import { deletingStatus, statusOf } from "./status.ts";

/** Tells the hub of each work's status when it changes. It has its own queue, so a silent hub delays no repair. */
export class StatusWriter extends LoopController {
  readonly #works: Informer<ManifestWork>;
  readonly #deliveryOf: (work: ManifestWork) => Delivery | undefined;

  constructor(hub: Cluster, works: Informer<ManifestWork>, deliveryOf: (work: ManifestWork) => Delivery | undefined) {
    super(hub, "work-status", { backoff: { first: 250, longest: 15_000 }, conflictRetry: 500 });
    this.#works = works;
    this.#deliveryOf = deliveryOf;
  }

  update(work: ManifestWork): void {
    this.loop.add(fullName(work.metadata));
  }

  protected async reconcile(key: string): Promise<undefined> {
    const work = this.#works.get(key);
    const fields = work && this.#statusOf(work);
    const target = { resource: manifestWorks, cache: this.#works, metadataOnly: true };
    if (work && fields) await updateStatus(this.cluster, target, work, { fields });
  }

  /** Nothing is said of a generation that has not been synced. */
  #statusOf(work: ManifestWork): WorkStatus | undefined {
    const now = this.cluster.clock.now();
    if (work.metadata.deletionTimestamp) return deletingStatus(work, now);
    const delivery = this.#deliveryOf(work);
    const last = delivery?.uid === work.metadata.uid ? delivery?.last : undefined;
    return last && last.generation === work.metadata.generation
      ? statusOf(work, last.reports, last.trouble, now)
      : undefined;
  }
}
