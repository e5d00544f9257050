import { fullName } from "../../api/object.ts";
import { type ManifestWork, manifestWorks, type WorkStatus } from "../../api/work/manifest-work.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { deletingStatus, outdatedStatus, statusOf } from "./status.ts";
import type { WorkSync } from "./sync.ts";

/** Writes each work's status to the hub. It has its own loop, so that an unreachable hub does not delay drift repair. */
export class WorkStatusController extends LoopController {
  readonly #works: Informer<ManifestWork>;
  readonly #syncOf: (work: ManifestWork) => WorkSync | undefined;

  constructor(hub: Cluster, works: Informer<ManifestWork>, syncOf: (work: ManifestWork) => WorkSync | undefined) {
    super(hub, "work-status", { backoff: { first: 250, longest: 15_000 }, conflictRetry: 500 });
    this.#works = works;
    this.#syncOf = syncOf;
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

  /** Undefined until this generation has been synced. */
  #statusOf(work: ManifestWork): WorkStatus | undefined {
    const now = this.cluster.clock.now();
    if (work.metadata.deletionTimestamp) return deletingStatus(work, now);
    const workSync = this.#syncOf(work);
    const last = workSync?.uid === work.metadata.uid ? workSync?.last : undefined;
    if (!last || last.generation !== work.metadata.generation) return undefined;
    return last.isOutdated ? outdatedStatus(work, now) : statusOf(work, last, now);
  }
}
