import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { typeMeta } from "../../api/object.ts";
import { type AppliedManifestWork, appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import { workAnnotations, workFinalizers } from "../../api/work/keys.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { setFinalizer } from "../../kube/finalizers.ts";
import type { Informer } from "../../kube/informer.ts";
import { writeStatus } from "../../kube/status.ts";
import { ownerOf } from "./policy.ts";
import { RecordLedger } from "./record-ledger.ts";

/** The AppliedManifestWorks of this cluster, and each one's place in the pipeline. */
export class Records {
  readonly hubHash: string;
  readonly agentId: string;
  readonly informer: Informer<AppliedManifestWork>;
  readonly #spoke: Cluster;
  readonly #pipeline: Pipeline;
  readonly #sets = new Map<string, { uid: string | undefined; set: AppliedSet<RecordLedger> }>();

  constructor(
    spoke: Cluster,
    pipeline: Pipeline,
    informer: Informer<AppliedManifestWork>,
    hubUrl: string,
    agentId: string,
  ) {
    this.hubHash = createHash("sha256").update(hubUrl).digest("hex");
    this.agentId = agentId;
    this.informer = informer;
    this.#spoke = spoke;
    this.#pipeline = pipeline;
  }

  nameFor(workName: string): string {
    return `${this.hubHash}-${workName}`;
  }

  /** The work that a record's name stands for, if it is one of the present hub's. */
  workNameOf(recordName: string): string | undefined {
    return recordName.startsWith(`${this.hubHash}-`) ? recordName.slice(this.hubHash.length + 1) : undefined;
  }

  /** The work's record: created, or brought up to date with the work's labels and this agent's id. */
  async ensure({
    metadata: { name: manifestWorkName, namespace = "", labels = {} },
  }: ManifestWork): Promise<AppliedManifestWork> {
    const { client } = this.#spoke;
    const name = this.nameFor(manifestWorkName);
    const spec = { hubHash: this.hubHash, agentID: this.agentId, manifestWorkName };
    const annotations = { [workAnnotations.clusterName]: namespace };
    let record = this.informer.get(name);
    if (!record) {
      const metadata = { name, labels, annotations, finalizers: [workFinalizers.applied] };
      record = await client.create(appliedManifestWorks, { ...typeMeta(appliedManifestWorks), metadata, spec });
    } else if (
      !isDeepStrictEqual([record.spec, record.metadata.labels ?? {}, clusterNameOf(record)], [spec, labels, namespace])
    ) {
      const dropped = Object.keys(record.metadata.labels ?? {}).map((key) => [key, null]);
      record = await client.patch(
        appliedManifestWorks,
        { name },
        { metadata: { labels: { ...Object.fromEntries(dropped), ...labels }, annotations }, spec },
      );
    }
    record = await setFinalizer(client, appliedManifestWorks, record, workFinalizers.applied, true);
    this.informer.assume(record);
    return record;
  }

  async open(record: AppliedManifestWork, wake: () => void): Promise<AppliedSet<RecordLedger>> {
    const { name, uid } = record.metadata;
    const known = this.#sets.get(name);
    if (known && known.uid === uid) return known.set;
    const set = this.#pipeline.attach(ownerOf(name), await RecordLedger.load(this.#spoke, record), wake);
    this.#sets.set(name, { uid, set });
    return set;
  }

  async setEvictionStart(record: AppliedManifestWork, time: string | null): Promise<void> {
    if ((record.status?.evictionStartTime ?? null) === time) return;
    const target = { resource: appliedManifestWorks, cache: this.informer, anyVersion: true };
    await writeStatus(this.#spoke.client, target, record, { evictionStartTime: time });
  }

  /** Only for a record that no object refers to any more, since the garbage collector deletes those that do. */
  async remove({ metadata: { name, uid } }: AppliedManifestWork): Promise<void> {
    const { client } = this.#spoke;
    const current = await client.get(appliedManifestWorks, { name });
    if (current && current.metadata.uid === uid) {
      await setFinalizer(client, appliedManifestWorks, current, workFinalizers.applied, false);
      await client.delete(appliedManifestWorks, { name }, { uid });
    }
    this.close(name);
  }

  close(name: string): void {
    this.#sets.delete(name);
    this.#pipeline.close(ownerOf(name));
  }
}

/** Undefined on a record that OCM's agent made. */
export function clusterNameOf({ metadata }: AppliedManifestWork): string | undefined {
  return metadata.annotations?.[workAnnotations.clusterName];
}
