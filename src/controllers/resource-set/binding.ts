import { isDeepStrictEqual } from "node:util";
import type { KubeObject, OwnerReference } from "../../api/object.ts";
import { clusterUidAnnotation } from "../../api/resource-set/keys.ts";
import type { Binding, BindingEntry, ResourceSet, SourceRecord, SourceRef } from "../../api/resource-set/kinds.ts";
import { ownedBy } from "../../api/topology/keys.ts";
import { isSameSource } from "./decide.ts";

const refersToSet = (name: string) => (owner: OwnerReference) =>
  owner.kind === "ClusterResourceSet" && owner.name === name;

/** A Cluster's binding as it is to be. It starts from the stored one, and keeps what others wrote there. */
export class BindingDraft {
  readonly #stored: Binding | undefined;
  readonly #cluster: KubeObject;
  #entries: BindingEntry[];
  #owners: OwnerReference[];

  constructor(stored: Binding | undefined, cluster: KubeObject) {
    this.#stored = stored;
    this.#cluster = cluster;
    this.#entries = structuredClone(stored?.spec?.bindings ?? []);
    this.#owners = stored?.metadata.ownerReferences ?? [];
    if (this.#isForAnotherCluster) for (const name of this.setNames) this.drop(name);
  }

  get setNames(): string[] {
    return this.#entries.map(({ clusterResourceSetName }) => clusterResourceSetName);
  }

  /** Whether the entry of this name was made for that very set, as far as the binding can tell. */
  isFor(name: string, set: ResourceSet | undefined): boolean {
    const owner = this.#owners.find(refersToSet(name));
    return set !== undefined && (!owner || owner.uid === set.metadata.uid);
  }

  drop(name: string): void {
    this.#entries = this.#entries.filter((entry) => entry.clusterResourceSetName !== name);
    this.#owners = this.#owners.filter((owner) => !refersToSet(name)(owner));
  }

  recordOf(set: ResourceSet, ref: SourceRef): SourceRecord | undefined {
    return this.#entryOf(set)?.resources?.find((record) => isSameSource(record, ref));
  }

  record(set: ResourceSet, record: SourceRecord): void {
    const { name } = set.metadata;
    const entry = this.#entryOf(set) ?? { clusterResourceSetName: name };
    if (!this.#entries.includes(entry)) this.#entries.push(entry);
    if (!this.#owners.some(refersToSet(name))) this.#owners = [...this.#owners, ...ownedBy(set)];
    const known = this.recordOf(set, record);
    if (known) Object.assign(known, record);
    else entry.resources = [...(entry.resources ?? []), record];
  }

  /** `clusterName` does not count, because an older CRD prunes it. */
  get isChanged(): boolean {
    return (
      !isDeepStrictEqual(
        [this.#entries, this.#owners],
        [this.#stored?.spec?.bindings ?? [], this.#stored?.metadata.ownerReferences ?? []],
      ) || this.#isForAnotherCluster
    );
  }

  get #isForAnotherCluster(): boolean {
    const recordedFor = this.#stored?.metadata.annotations?.[clusterUidAnnotation];
    return recordedFor !== undefined && recordedFor !== this.#cluster.metadata.uid;
  }

  /** Undefined when nothing is left to record. It bears the stored version, so that a write is conditional. */
  result(): Pick<Binding, "metadata" | "spec"> | undefined {
    if (this.#entries.length === 0) return undefined;
    const { name, namespace, uid = "" } = this.#cluster.metadata;
    const { resourceVersion } = this.#stored?.metadata ?? {};
    const annotations = { [clusterUidAnnotation]: uid };
    return {
      metadata: { name, namespace, resourceVersion, annotations, ownerReferences: this.#owners },
      spec: { clusterName: name, bindings: this.#entries },
    };
  }

  #entryOf({ metadata }: ResourceSet): BindingEntry | undefined {
    return this.#entries.find((entry) => entry.clusterResourceSetName === metadata.name);
  }
}
