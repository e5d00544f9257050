import { isDeepStrictEqual } from "node:util";
import { timestamp } from "../../api/conditions.ts";
import { describeRef } from "../../api/object.ts";
import { type AppliedManifestWork, appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import { workFinalizers } from "../../api/work/keys.ts";
import { type ManifestWork, manifestWorks, type WorkSpec } from "../../api/work/manifest-work.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { Informer } from "../../kube/informer.ts";
import { Delivery } from "./delivery.ts";
import { policyOf } from "./policy.ts";
import { clusterNameOf, Records } from "./records.ts";
import { StatusWriter } from "./status-writer.ts";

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
  readonly #records: Records;
  readonly #deliveries = new Map<string, Delivery>();
  readonly #statuses: StatusWriter;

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
    const records = this.loop.watchPrimary(
      appliedManifestWorks,
      (before, after) => before.metadata.uid !== after.metadata.uid || Boolean(after.metadata.deletionTimestamp),
    );
    this.#records = new Records(spoke, this.#pipeline, records, hub.client.connection.server, agentId);
    this.#statuses = new StatusWriter(hub, this.#works, (work) =>
      this.#deliveries.get(this.#records.nameFor(work.metadata.name)),
    );
  }

  override async start(): Promise<void> {
    await Promise.all([this.#statuses.start(), super.start()]);
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), this.#statuses.stop()]);
    for (const delivery of this.#deliveries.values()) delivery.stop();
    this.#pipeline.stop();
  }

  #workChanged(before: ManifestWork | undefined, after: ManifestWork | undefined): string[] {
    const work = (after ?? before) as ManifestWork;
    const name = this.#records.nameFor(work.metadata.name);
    const orders = (each?: ManifestWork): unknown[] => [
      each?.metadata.uid,
      each?.metadata.generation,
      each?.metadata.deletionTimestamp,
    ];
    const marks = (each?: ManifestWork): unknown[] => [each?.metadata.labels, each?.metadata.finalizers];
    if (!isDeepStrictEqual(orders(before), orders(after))) this.loop.preempt(name);
    else if (!isDeepStrictEqual(marks(before), marks(after))) return [name];
    else this.#statuses.update(work);
    return [];
  }

  protected async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { clusterName } = this.#options;
    const workName = this.#records.workNameOf(name);
    const work = workName ? this.#works.get({ namespace: clusterName, name: workName }) : undefined;
    const record = this.#records.informer.get(name);
    if (this.#deliveries.get(name)?.uid !== work?.metadata.uid || work?.metadata.deletionTimestamp) {
      this.#deliveries.get(name)?.stop();
      this.#deliveries.delete(name);
    }

    if (work?.metadata.deletionTimestamp) return this.#removeWork(work, signal);
    if (record?.metadata.deletionTimestamp && (work || record.spec?.agentID === this.#records.agentId)) {
      // While its work is still wanted, the objects are only let go, and the next record takes them up again.
      return (await this.#dismantle(record, work ? { deleteOption: { propagationPolicy: "Orphan" } } : {}, signal))
        .retryAt;
    }
    if (work) return this.#apply(name, work, signal);
    if (record) return this.#evict(record, signal);
    this.#records.close(name);
    return undefined;
  }

  async #apply(name: string, cached: ManifestWork, signal: AbortSignal): Promise<number | undefined> {
    const { hub, spoke } = this.#options;
    const wake = (): void => this.loop.add(name);
    const work = await setFinalizer(hub.client, manifestWorks, cached, workFinalizers.work, true);
    this.#works.assume(work);
    const delivery = this.#deliveries.get(name) ?? new Delivery(spoke, work, wake);
    this.#deliveries.set(name, delivery);
    const record = await this.#records.ensure(work).catch((error: unknown) => {
      if (!hasStatus(error, 403, 422)) throw error;
      delivery.last = { generation: work.metadata.generation, reports: [], trouble: error.message };
      this.#statuses.update(work);
      throw error;
    });
    await this.#records.setEvictionStart(record, null);
    const { retryAt } = await delivery.sync(work, record, await this.#records.open(record, wake), signal);
    this.#statuses.update(work);
    return retryAt;
  }

  async #removeWork(work: ManifestWork, signal: AbortSignal): Promise<number | undefined> {
    const { hub, spoke, clusterName } = this.#options;
    if (!work.metadata.finalizers?.includes(workFinalizers.work)) return undefined;
    this.#statuses.update(work);
    // Not from the cache: a record that it has yet to see would be left behind with all its objects.
    const record = await spoke.client.get(appliedManifestWorks, { name: this.#records.nameFor(work.metadata.name) });
    const { isDone, retryAt } = record
      ? await this.#dismantle(record, work.spec ?? {}, signal)
      : { isDone: true, retryAt: undefined };
    const current = this.#works.get({ namespace: clusterName, name: work.metadata.name });
    if (isDone && current && current.metadata.uid === work.metadata.uid) {
      await setFinalizer(hub.client, manifestWorks, current, workFinalizers.work, false);
    }
    return retryAt;
  }

  /** A work can vanish without a deletion, as when a hub is restored. Its objects go only if a hub that answers still lacks it later. */
  async #evict(record: AppliedManifestWork, signal: AbortSignal): Promise<number | undefined> {
    const { hub, spoke, clusterName, agentId, evictionGrace = defaultEvictionGrace } = this.#options;
    if (!record.spec || record.spec.agentID !== agentId) return undefined;
    // Under a new name we cannot see the old name's works, which is not the same as their being gone.
    const wasRenamed =
      record.spec.hubHash === this.#records.hubHash && (clusterNameOf(record) ?? clusterName) !== clusterName;
    if (wasRenamed) return undefined;
    const startedAt = record.status?.evictionStartTime ?? timestamp(spoke.clock.now());
    await this.#records.setEvictionStart(record, startedAt);
    const dueAt = Date.parse(startedAt) + evictionGrace;
    if (!record.status?.evictionStartTime) {
      const details = { work: record.spec.manifestWorkName, deadline: new Date(dueAt).toJSON() };
      spoke.log.warn(details, "a work is missing from the hub; its objects go unless it returns");
    }
    if (spoke.clock.now() < dueAt) return dueAt;

    // A list, since a "not found" could also come from a hub that has lost the CRD, or from a proxy.
    const fieldSelector = `metadata.name=${record.spec.manifestWorkName}`;
    const found = await hub.client.list(manifestWorks, { namespace: clusterName, fieldSelector, metadataOnly: true });
    if (found.length > 0 && record.spec.hubHash === this.#records.hubHash) return spoke.clock.now() + 5000;
    return (await this.#dismantle(record, {}, signal)).retryAt;
  }

  /** Parts with every object of a record, and removes the record once they are gone. */
  async #dismantle(
    record: AppliedManifestWork,
    spec: WorkSpec,
    signal: AbortSignal,
  ): Promise<{ isDone: boolean; retryAt?: number }> {
    const { client, log } = this.#options.spoke;
    const { name } = record.metadata;
    const set = await this.#records.open(record, () => this.loop.add(name));
    const { pruned, retryAt } = await set.sync(
      { manifests: [], policy: policyOf({ record, spec, items: [], deleteClient: client }) },
      signal,
    );
    const work = record.spec?.manifestWorkName;
    for (const ref of pruned?.deleted ?? []) log.info({ work, object: describeRef(ref) }, "deleted");
    for (const { ref, why } of pruned?.kept ?? []) log.info({ work, object: describeRef(ref) }, why);
    for (const { ref, message } of pruned?.failed ?? [])
      log.warn({ work, object: describeRef(ref), error: message }, "cannot delete");
    if (set.inventory.size > 0) return { isDone: false, retryAt };
    await this.#records.remove(record);
    return { isDone: true };
  }
}
