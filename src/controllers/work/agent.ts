import { isDeepStrictEqual } from "node:util";
import { timestamp } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { describeRef } from "../../api/object.ts";
import { type AppliedManifestWork, appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import { workFinalizers } from "../../api/work/keys.ts";
import { type ManifestWork, manifestWorks, type WorkSpec } from "../../api/work/manifest-work.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import { versionOf } from "../../apply/works/work.ts";
import { orderOf, type WorkVersion } from "../../apply/works/work-version.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { Informer } from "../../kube/informer.ts";
import { AppliedWorks, clusterNameOf } from "./applied-works.ts";
import { policyOf } from "./policy.ts";
import { WorkStatusController } from "./status-controller.ts";
import { WorkSync } from "./sync.ts";

export interface WorkAgentOptions {
  readonly spoke: Cluster;
  readonly hub: Cluster;
  readonly clusterName: string;
  readonly agentId: string;
  /** Milliseconds for which a work may be missing from the hub before its objects are removed. */
  readonly evictionGrace?: number;
}

const defaultEvictionGrace = 60 * 60_000;
const concurrency = 8;

/** Applies a cluster's ManifestWorks. Its keys are the names of AppliedManifestWorks, which outlast both works and hubs. */
export class WorkAgent extends LoopController {
  readonly #options: WorkAgentOptions;
  readonly #pipeline: Pipeline;
  readonly #works: Informer<ManifestWork>;
  readonly #appliedWorks: AppliedWorks;
  readonly #syncs = new Map<string, WorkSync>();
  readonly #statuses: WorkStatusController;

  constructor(options: WorkAgentOptions) {
    const { spoke, hub, clusterName, agentId } = options;
    super(spoke, "work", { concurrency, conflictRetry: "backoff" });
    this.#options = options;
    this.#pipeline = new Pipeline(spoke);
    // Required: until the hub's works are listed, none is known to be missing.
    this.#works = this.loop.watch(manifestWorks, (before, after) => this.#workChanged(before, after), {
      cluster: hub,
      namespace: clusterName,
      replay: true,
    });
    const appliedWorks = this.loop.watchPrimary(
      appliedManifestWorks,
      (before, after) => before.metadata.uid !== after.metadata.uid || Boolean(after.metadata.deletionTimestamp),
    );
    this.#appliedWorks = new AppliedWorks(spoke, this.#pipeline, appliedWorks, hub.client.connection.server, agentId);
    this.#statuses = new WorkStatusController(hub, this.#works, (work) =>
      this.#syncs.get(this.#appliedWorks.nameFor(work.metadata.name)),
    );
  }

  override async start(): Promise<void> {
    await Promise.all([this.#statuses.start(), super.start()]);
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), this.#statuses.stop()]);
    for (const workSync of this.#syncs.values()) workSync.stop();
    this.#pipeline.stop();
  }

  #workChanged(before: ManifestWork | undefined, after: ManifestWork | undefined): string[] {
    const work = (after ?? before) as ManifestWork;
    const name = this.#appliedWorks.nameFor(work.metadata.name);
    const identityAndSpec = (each?: ManifestWork): unknown[] => [
      each?.metadata.uid,
      each?.metadata.generation,
      // A restored hub gives out the same generation again.
      each?.spec,
      each?.metadata.annotations?.[annotations.shipment],
      each?.metadata.deletionTimestamp,
    ];
    const labelsAndFinalizers = (each?: ManifestWork): unknown[] => [each?.metadata.labels, each?.metadata.finalizers];
    if (!isDeepStrictEqual(identityAndSpec(before), identityAndSpec(after))) this.loop.preempt(name);
    else if (!isDeepStrictEqual(labelsAndFinalizers(before), labelsAndFinalizers(after))) return [name];
    else this.#statuses.update(work);
    return [];
  }

  protected async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { clusterName } = this.#options;
    const workName = this.#appliedWorks.workNameOf(name);
    const work = workName ? this.#works.get({ namespace: clusterName, name: workName }) : undefined;
    const appliedWork = this.#appliedWorks.informer.get(name);
    if (this.#syncs.get(name)?.uid !== work?.metadata.uid || work?.metadata.deletionTimestamp) {
      this.#syncs.get(name)?.stop();
      this.#syncs.delete(name);
    }

    if (work?.metadata.deletionTimestamp) return this.#removeWork(work, signal);
    if (appliedWork?.metadata.deletionTimestamp && (work || appliedWork.spec?.agentID === this.#appliedWorks.agentId)) {
      // While its work still exists, the objects are orphaned, and the next AppliedManifestWork adopts them.
      return (
        await this.#removeObjects(appliedWork, work ? { deleteOption: { propagationPolicy: "Orphan" } } : {}, signal)
      ).retryAt;
    }
    if (work) return this.#apply(name, work, signal);
    if (appliedWork) return this.#evict(appliedWork, signal);
    this.#appliedWorks.close(name);
    return undefined;
  }

  async #apply(name: string, cached: ManifestWork, signal: AbortSignal): Promise<number | undefined> {
    const { hub, spoke } = this.#options;
    const wake = (): void => this.loop.add(name);
    const work = await setFinalizer(hub.client, manifestWorks, cached, workFinalizers.work, true);
    this.#works.assume(work);
    const workSync = this.#syncs.get(name) ?? new WorkSync(spoke, work, wake);
    this.#syncs.set(name, workSync);
    const appliedWork = await this.#appliedWorks.ensure(work).catch((error: unknown) => {
      if (!hasStatus(error, 403, 422)) throw error;
      workSync.last = { generation: work.metadata.generation, reports: [], workError: error.message };
      this.#statuses.update(work);
      throw error;
    });
    await this.#appliedWorks.setEvictionStart(appliedWork, null);
    const { retryAt } = await workSync.sync(
      work,
      appliedWork,
      await this.#appliedWorks.open(appliedWork, wake),
      signal,
    );
    this.#statuses.update(work);
    return retryAt;
  }

  async #removeWork(work: ManifestWork, signal: AbortSignal): Promise<number | undefined> {
    const { hub, spoke, clusterName } = this.#options;
    if (!work.metadata.finalizers?.includes(workFinalizers.work)) return undefined;
    this.#statuses.update(work);
    // Not from the cache: an AppliedManifestWork that it has yet to see would be left behind with all its objects.
    const appliedWork = await spoke.client.get(appliedManifestWorks, {
      name: this.#appliedWorks.nameFor(work.metadata.name),
    });
    const { isDone, retryAt } = appliedWork
      ? await this.#removeObjects(appliedWork, work.spec ?? {}, signal, versionOf(work))
      : { isDone: true, retryAt: undefined };
    const current = this.#works.get({ namespace: clusterName, name: work.metadata.name });
    if (isDone && current && current.metadata.uid === work.metadata.uid) {
      await setFinalizer(hub.client, manifestWorks, current, workFinalizers.work, false);
    }
    return retryAt;
  }

  /** A work can vanish without a deletion, as when a hub is restored. Its objects go only if a hub that answers still lacks it later. */
  async #evict(appliedWork: AppliedManifestWork, signal: AbortSignal): Promise<number | undefined> {
    const { hub, spoke, clusterName, agentId, evictionGrace = defaultEvictionGrace } = this.#options;
    if (!appliedWork.spec || appliedWork.spec.agentID !== agentId) return undefined;
    // Under a new name we cannot see the old name's works, which is not the same as their being gone.
    const wasRenamed =
      appliedWork.spec.hubHash === this.#appliedWorks.hubHash &&
      (clusterNameOf(appliedWork) ?? clusterName) !== clusterName;
    if (wasRenamed) return undefined;
    const startedAt = appliedWork.status?.evictionStartTime ?? timestamp(spoke.clock.now());
    await this.#appliedWorks.setEvictionStart(appliedWork, startedAt);
    const dueAt = Date.parse(startedAt) + evictionGrace;
    if (!appliedWork.status?.evictionStartTime) {
      const details = { work: appliedWork.spec.manifestWorkName, deadline: new Date(dueAt).toJSON() };
      spoke.log.warn(details, "a work is missing from the hub; it is evicted unless it returns");
    }
    if (spoke.clock.now() < dueAt) return dueAt;

    // A list, since a "not found" could also come from a hub that has lost the CRD, or from a proxy.
    const fieldSelector = `metadata.name=${appliedWork.spec.manifestWorkName}`;
    const found = await hub.client.list(manifestWorks, { namespace: clusterName, fieldSelector, metadataOnly: true });
    if (found.length > 0 && appliedWork.spec.hubHash === this.#appliedWorks.hubHash) return spoke.clock.now() + 5000;
    return (await this.#removeObjects(appliedWork, {}, signal)).retryAt;
  }

  /**
   * Deletes or orphans every object of an AppliedManifestWork, and removes it once they are gone. A Subscription's
   * objects go only with a work that was `deleted` at the version that they are from, or a later one.
   */
  async #removeObjects(
    appliedWork: AppliedManifestWork,
    spec: WorkSpec,
    signal: AbortSignal,
    deleted?: WorkVersion,
  ): Promise<{ isDone: boolean; retryAt?: number }> {
    const { client, log } = this.#options.spoke;
    const { name } = appliedWork.metadata;
    const set = await this.#appliedWorks.open(appliedWork, () => this.loop.add(name));
    const { version } = set.inventory;
    const releasesUnlisted = version && (!deleted || orderOf(deleted, version) !== "follows");
    const { pruned, retryAt } = await set.sync(
      { manifests: [], policy: policyOf({ appliedWork, spec, items: [], deleteClient: client, releasesUnlisted }) },
      signal,
    );
    const work = appliedWork.spec?.manifestWorkName;
    for (const { ref, why } of pruned?.kept ?? []) log.info({ work, object: describeRef(ref) }, why);
    for (const { ref, message } of pruned?.failed ?? [])
      log.warn({ work, object: describeRef(ref), error: message }, "cannot delete");
    if (set.inventory.size > 0) return { isDone: false, retryAt };
    await this.#appliedWorks.remove(appliedWork);
    return { isDone: true };
  }
}
