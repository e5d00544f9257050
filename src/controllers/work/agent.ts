import { isDeepStrictEqual } from "node:util";
import { timestamp } from "../../api/conditions.ts";
import { describeRef } from "../../api/object.ts";
import { type AppliedManifestWork, appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import { workFinalizers } from "../../api/work/keys.ts";
import { type ManifestWork, manifestWorks, type WorkSpec } from "../../api/work/manifest-work.ts";
import { Pipeline } from "../../apply/pipeline.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { SharedWatch } from "../../kube/watches.ts";
import { WorkQueue } from "../../kube/work-queue.ts";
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
export class WorkAgent {
  readonly #options: WorkAgentOptions;
  readonly #pipeline: Pipeline;
  readonly #works: SharedWatch<ManifestWork>;
  readonly #recordWatch: SharedWatch<AppliedManifestWork>;
  readonly #records: Records;
  readonly #deliveries = new Map<string, Delivery>();
  readonly #queue: WorkQueue;
  readonly #statuses: StatusWriter;
  #stopListening: Cancel[] = [];

  constructor(options: WorkAgentOptions) {
    const { spoke, hub, clusterName, agentId } = options;
    this.#options = options;
    this.#pipeline = new Pipeline(spoke);
    this.#works = hub.watches.open(manifestWorks, { namespace: clusterName });
    this.#recordWatch = spoke.watches.open(appliedManifestWorks);
    this.#records = new Records(
      spoke,
      this.#pipeline,
      this.#recordWatch.informer,
      hub.client.connection.server,
      agentId,
    );
    this.#queue = new WorkQueue({
      name: "work",
      metrics: spoke.metrics,
      reconcile: (name, signal) => this.#reconcile(name, signal),
      concurrency,
      clock: spoke.clock,
      log: spoke.log,
    });
    this.#statuses = new StatusWriter(hub, this.#works.informer, (work) =>
      this.#deliveries.get(this.#records.nameFor(work.metadata.name)),
    );
  }

  /** Resolves once the hub's works have been listed. Until then nothing is known to be missing, and nothing is done. */
  async start(): Promise<void> {
    const works = this.#works.informer;
    const records = this.#recordWatch.informer;
    if (!(await works.listed()) || !(await records.listed())) return;
    this.#stopListening = [
      works.listen((before, after) => this.#workChanged(before, after)),
      records.listen((before, after, name) => {
        if (before?.metadata.uid !== after?.metadata.uid || after?.metadata.deletionTimestamp) this.#queue.add(name);
      }),
    ];
    for (const { metadata } of works.items()) this.#queue.add(this.#records.nameFor(metadata.name));
    for (const { metadata } of records.items()) this.#queue.add(metadata.name);
  }

  async stop(): Promise<void> {
    for (const stop of this.#stopListening) stop();
    await Promise.all([this.#queue.stop(), this.#statuses.stop()]);
    for (const delivery of this.#deliveries.values()) delivery.stop();
    this.#pipeline.stop();
    this.#works.release();
    this.#recordWatch.release();
  }

  #workChanged(before: ManifestWork | undefined, after: ManifestWork | undefined): void {
    const work = (after ?? before) as ManifestWork;
    const name = this.#records.nameFor(work.metadata.name);
    const orders = (each?: ManifestWork): unknown[] => [
      each?.metadata.uid,
      each?.metadata.generation,
      each?.metadata.deletionTimestamp,
    ];
    const marks = (each?: ManifestWork): unknown[] => [each?.metadata.labels, each?.metadata.finalizers];
    if (!isDeepStrictEqual(orders(before), orders(after))) this.#queue.preempt(name);
    else if (!isDeepStrictEqual(marks(before), marks(after))) this.#queue.add(name);
    else this.#statuses.update(work);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const { clusterName } = this.#options;
    const workName = this.#records.workNameOf(name);
    const work = workName ? this.#works.informer.get({ namespace: clusterName, name: workName }) : undefined;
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
    const wake = (): void => this.#queue.add(name);
    const work = await setFinalizer(hub.client, manifestWorks, cached, workFinalizers.work, true);
    this.#works.informer.assume(work);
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
    const current = this.#works.informer.get({ namespace: clusterName, name: work.metadata.name });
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
    const set = await this.#records.open(record, () => this.#queue.add(name));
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
