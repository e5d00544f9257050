import { isDeepStrictEqual } from "node:util";
import { asStored, digestOf } from "../../api/json.ts";
import { labels } from "../../api/keys.ts";
import {
  type Notifier,
  type NotifierRecord,
  notifierRecordFormat,
  notifierRecords,
  notifiers,
} from "../../api/notifier.ts";
import { typeMeta } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { KubeClient } from "../../kube/client.ts";

export type RecordChunk = NotifierRecord["spec"];

/** Part of the format. One change rewrites one chunk, so a write carries this fraction of the record. */
const chunkCount = 64;

export function chunkIndexOf(subjectKey: string): number {
  return Number.parseInt(digestOf(subjectKey).slice(0, 4), 16) % chunkCount;
}

/** A Notifier's record on the API server. Writes are conditional, so of two hubs only one records a change. */
export class RecordStore {
  readonly #client: KubeClient;
  readonly #owner: Notifier["metadata"];
  readonly #stored: Map<number, NotifierRecord>;

  private constructor(client: KubeClient, owner: Notifier["metadata"], stored: NotifierRecord[]) {
    this.#client = client;
    this.#owner = owner;
    this.#stored = new Map(stored.map((each) => [each.spec.chunk, each]));
  }

  static async open(client: KubeClient, { metadata }: Notifier): Promise<RecordStore> {
    const labelSelector = `${labels.notifier}=${metadata.uid}`;
    const stored = await client.list(notifierRecords, { namespace: metadata.namespace, labelSelector });
    if (stored.some(({ spec }) => spec.format > notifierRecordFormat))
      throw new Problem(
        "Unreadable",
        "a later release wrote its record; upgrade the hub, or create the Notifier again",
      );
    return new RecordStore(client, metadata, stored);
  }

  chunk(index: number): RecordChunk {
    return this.#stored.get(index)?.spec ?? { format: notifierRecordFormat, chunk: index, subjects: {}, pending: [] };
  }

  chunks(): RecordChunk[] {
    return Array.from(this.#stored.values(), ({ spec }) => spec);
  }

  /** Sends no request if nothing has changed. After a failure the store is out of date, and must be opened again. */
  async save(chunk: RecordChunk): Promise<void> {
    const spec = asStored(chunk);
    if (isDeepStrictEqual(spec, this.chunk(spec.chunk))) return;
    const { namespace, name, uid = "" } = this.#owner;
    const resourceVersion = this.#stored.get(spec.chunk)?.metadata.resourceVersion;
    const metadata = {
      namespace,
      name: `${uid}-${spec.chunk}`,
      resourceVersion,
      labels: { [labels.notifier]: uid },
      ownerReferences: [{ ...typeMeta(notifiers), name, uid }],
    };
    const record = { ...typeMeta(notifierRecords), metadata, spec };
    const verb = resourceVersion ? "replace" : "create";
    const answer = await this.#client[verb](notifierRecords, record, { metadataOnly: true });
    this.#stored.set(spec.chunk, {
      ...record,
      metadata: { ...metadata, resourceVersion: answer.metadata.resourceVersion },
    });
  }
}
