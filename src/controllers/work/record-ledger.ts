import { isDeepStrictEqual } from "node:util";
import type { InventoryEntry } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { groupKind, refKey } from "../../api/object.ts";
import {
  type AppliedManifestWork,
  type AppliedResource,
  appliedManifestWorks,
} from "../../api/work/applied-manifest-work.ts";
import { workAnnotations } from "../../api/work/keys.ts";
import { MemoryInventory } from "../../apply/inventory/store.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { writeStatus } from "../../kube/status.ts";

/** By a hash of the identity: the digest, the hash of our fields, and the number of holders. */
type Notes = Record<string, [digest: string, fields: string, holders: number]>;

const notesFormat = 1;
/** Annotations may come to 256 KiB. An object without a note costs one needless write after a restart, and no more. */
const mostNotes = 3000;

const noteKey = (key: string): string => digestOf(key).slice(0, 12);

/** An AppliedManifestWork as the pipeline's ledger. Its list is OCM's, so either agent can take over from the other. */
export class RecordLedger extends MemoryInventory {
  readonly #cluster: Cluster;
  readonly #record: AppliedManifestWork;
  readonly #plurals = new Map<string, string>();
  #saved: { resources: readonly AppliedResource[]; notes: string | undefined };
  #isDirty = false;

  private constructor(cluster: Cluster, record: AppliedManifestWork) {
    super();
    this.#cluster = cluster;
    this.#record = record;
    this.#saved = {
      resources: record.status?.appliedResources ?? [],
      notes: record.metadata.annotations?.[workAnnotations.ledger],
    };
  }

  static async load(cluster: Cluster, record: AppliedManifestWork): Promise<RecordLedger> {
    const ledger = new RecordLedger(cluster, record);
    const notes = parseNotes(ledger.#saved.notes);
    for (const { group = "", version, resource: plural, namespace = "", name, uid } of ledger.#saved.resources) {
      const resource = await cluster.discovery.findByPlural(group, plural, version);
      if (!resource) continue; // Its objects went with its CRD.
      const ref = { group, kind: resource.kind, namespace: resource.namespaced ? namespace : "", name };
      const [digest, fields, holders] = notes[noteKey(refKey(ref))] ?? [];
      ledger.#plurals.set(groupKind(ref), plural);
      ledger.set({ ...ref, version, uid, digest, fields, holders });
    }
    ledger.#isDirty = false;
    ledger.hasUnsavedAdditions = false;
    return ledger;
  }

  override set(entry: InventoryEntry): void {
    this.hasUnsavedAdditions ||= !this.get(refKey(entry));
    super.set(entry);
    this.#isDirty = true;
  }

  override delete(key: string): void {
    this.#isDirty ||= this.get(key) !== undefined;
    super.delete(key);
  }

  override async save(): Promise<void> {
    if (!this.#isDirty) return;
    const { client } = this.#cluster;
    const { metadata } = this.#record;
    const resources = await this.#resources();
    const notes = this.#notes();
    if (!isDeepStrictEqual(resources, this.#saved.resources)) {
      const target = { resource: appliedManifestWorks, anyVersion: true, metadataOnly: true };
      await writeStatus(client, target, this.#record, { appliedResources: resources });
    }
    if (notes !== this.#saved.notes) {
      const patch = { metadata: { uid: metadata.uid, annotations: { [workAnnotations.ledger]: notes ?? null } } };
      await client.patch(appliedManifestWorks, metadata, patch, { metadataOnly: true });
    }
    this.#saved = { resources, notes };
    this.#isDirty = false;
    this.hasUnsavedAdditions = false;
  }

  async #resources(): Promise<AppliedResource[]> {
    const resources: AppliedResource[] = [];
    for (const [, { group, kind, version, namespace, name, uid }] of this.entries()) {
      const plural =
        this.#plurals.get(groupKind({ group, kind })) ??
        (await this.#cluster.discovery.findAnyVersion(group, kind, version))?.plural;
      if (!plural) continue;
      this.#plurals.set(groupKind({ group, kind }), plural);
      resources.push({ group, version, resource: plural, namespace, name, ...(uid && { uid }) });
    }
    return resources;
  }

  #notes(): string | undefined {
    const noted = [...this.entries()].filter(([, { digest }]) => digest).slice(0, mostNotes);
    const objects = noted.map(([key, { digest, fields = "", holders = 0 }]) => [
      noteKey(key),
      [digest, fields, holders],
    ]);
    return objects.length > 0
      ? JSON.stringify({ format: notesFormat, objects: Object.fromEntries(objects) })
      : undefined;
  }
}

function parseNotes(text: string | undefined): Notes {
  try {
    const { format, objects } = JSON.parse(text ?? "{}");
    const isSound = format === notesFormat && Object.values(objects).every(Array.isArray);
    return isSound ? objects : {};
  } catch {
    return {};
  }
}
