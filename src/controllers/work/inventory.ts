import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { InventoryEntry } from "../../api/inventory.ts";
import { digestOf, parseStored } from "../../api/json.ts";
import { groupKind, refKey } from "../../api/object.ts";
import {
  type AppliedManifestWork,
  type AppliedResource,
  appliedManifestWorks,
} from "../../api/work/applied-manifest-work.ts";
import { workAnnotations } from "../../api/work/keys.ts";
import { MemoryInventory } from "../../apply/inventory/store.ts";
import { type WorkVersion, workVersion } from "../../apply/works/work-version.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { writeStatus } from "../../kube/status.ts";

const digestsFormat = 1;

/** The annotation's two parts are read apart, so that damaged digests do not lose the version. */
const storedVersion = z.object({ version: workVersion });
const storedDigests = z.object({
  format: z.literal(digestsFormat),
  /** By a hash of the identity: the digest, the hash of our fields, and the number of holders. */
  objects: z.record(z.string(), z.tuple([z.string(), z.string(), z.number()])),
});

/** Annotations are limited to 256 KiB. An object without a stored digest costs one needless write after a restart. */
const mostDigests = 3000;

const digestKey = (key: string): string => digestOf(key).slice(0, 12);

/**
 * An AppliedManifestWork as the pipeline's inventory. Its list has OCM's format, so either agent can take over from the
 * other.
 */
export class AppliedWorkInventory extends MemoryInventory {
  readonly #cluster: Cluster;
  readonly #appliedWork: AppliedManifestWork;
  readonly #plurals = new Map<string, string>();
  #saved: { resources: readonly AppliedResource[]; digests: string | undefined };
  #version: WorkVersion | undefined;
  #isDirty = false;

  private constructor(cluster: Cluster, appliedWork: AppliedManifestWork) {
    super();
    this.#cluster = cluster;
    this.#appliedWork = appliedWork;
    this.#saved = {
      resources: appliedWork.status?.appliedResources ?? [],
      digests: appliedWork.metadata.annotations?.[workAnnotations.inventory],
    };
    this.#version = parseStored(storedVersion, this.#saved.digests)?.version;
  }

  static async load(cluster: Cluster, appliedWork: AppliedManifestWork): Promise<AppliedWorkInventory> {
    const inventory = new AppliedWorkInventory(cluster, appliedWork);
    const digests = parseStored(storedDigests, inventory.#saved.digests)?.objects ?? {};
    for (const { group = "", version, resource: plural, namespace = "", name, uid } of inventory.#saved.resources) {
      const resource = await cluster.discovery.findByPlural(group, plural, version);
      if (!resource) continue; // Its objects went with its CRD.
      const ref = { group, kind: resource.kind, namespace: resource.namespaced ? namespace : "", name };
      const [digest, fields, holders] = digests[digestKey(refKey(ref))] ?? [];
      inventory.#plurals.set(groupKind(ref), plural);
      inventory.set({ ...ref, version, uid, digest, fields, holders });
    }
    inventory.#isDirty = false;
    inventory.hasUnsavedAdditions = false;
    return inventory;
  }

  /** For a Subscription's work: the version that the objects are from. */
  get version(): WorkVersion | undefined {
    return this.#version;
  }

  set version(version: WorkVersion | undefined) {
    this.#isDirty ||= version?.at !== this.#version?.at;
    this.#version = version;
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
    const { metadata } = this.#appliedWork;
    const resources = await this.#resources();
    const digests = this.#digests();
    if (!isDeepStrictEqual(resources, this.#saved.resources)) {
      const target = { resource: appliedManifestWorks, anyVersion: true, metadataOnly: true };
      await writeStatus(client, target, this.#appliedWork, { appliedResources: resources });
    }
    if (digests !== this.#saved.digests) {
      const patch = { metadata: { uid: metadata.uid, annotations: { [workAnnotations.inventory]: digests ?? null } } };
      await client.patch(appliedManifestWorks, metadata, patch, { metadataOnly: true });
    }
    this.#saved = { resources, digests };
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

  #digests(): string | undefined {
    const withDigest = [...this.entries()].filter(([, { digest }]) => digest).slice(0, mostDigests);
    const objects = withDigest.map(([key, { digest, fields = "", holders = 0 }]) => [
      digestKey(key),
      [digest, fields, holders],
    ]);
    return objects.length > 0 || this.#version
      ? JSON.stringify({ format: digestsFormat, objects: Object.fromEntries(objects), version: this.#version })
      : undefined;
  }
}
