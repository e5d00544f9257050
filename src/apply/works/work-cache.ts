import { isDeepStrictEqual } from "node:util";
import { WeakValues } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { annotations, hostingLabelOf, labels } from "../../api/keys.ts";
import { groupKind, parseFullName, typeMeta } from "../../api/object.ts";
import { type ManifestWork, manifestWorks } from "../../api/work/manifest-work.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { Informer } from "../../kube/informer.ts";
import { generatedValuesOf } from "../rules/generated-values.ts";
import { preconditionOf } from "../sync/write.ts";
import type { DesiredObjects, Executor } from "./desired-objects.ts";
import { indexOf } from "./next-works.ts";
import type { Layout } from "./packing.ts";
import { readWork, shipmentFormat, troubleIn, type Work, type WorkAnnotation, type WorkProgress } from "./work.ts";
import { sealOf, type WorkManifest } from "./work-manifest.ts";
import { specOf } from "./work-spec.ts";

/** One owner's works, by cluster. A cluster's list is in order of index, and is replaced whenever any of them changes. */
export type WorksByCluster = ReadonlyMap<string, readonly Work[]>;

export interface Address {
  readonly owner: string;
  readonly cluster: string;
}

/** The ManifestWorks that carry Subscriptions' objects. Each names its owner, so they are their own inventory. */
export class WorkCache {
  readonly #hub: Cluster;
  readonly #informer: Informer<ManifestWork, Work>;
  readonly #byOwner = new Map<string, Map<string, readonly Work[]>>();
  readonly #owners = new Map<string, Set<string>>();
  readonly #turns = new Map<string, Promise<unknown>>();
  readonly #shared = new WeakValues<string, WorkManifest>();

  constructor(hub: Cluster, onChange: (owner: string) => void) {
    const { client, clock, log } = hub;
    this.#hub = hub;
    const keep = (work: ManifestWork): Work =>
      readWork(work, this.#informer.get(work.metadata), (parcel) => this.#share(parcel));
    const selection = { labelSelector: labels.shipment };
    this.#informer = new Informer({ client, clock, log, resource: manifestWorks, selection, keep, keepsOnce: true });
    this.#informer.listen((before, after) => {
      if (before && before.owner !== after?.owner) this.#index(before, undefined);
      if (after) this.#index(after, after);
      for (const part of [before, after]) if (part) onChange(part.owner);
    });
  }

  /** Throws while the works cannot be listed. */
  async of(owner: string): Promise<WorksByCluster> {
    await this.#informer.ready();
    return new Map(this.#byOwner.get(owner));
  }

  /** Other owners' works for the same cluster. */
  beside({ owner, cluster }: Address): Work[] {
    const others = [...(this.#owners.get(cluster) ?? [])].filter((each) => each !== owner);
    return others.flatMap((other) => this.#byOwner.get(other)?.get(cluster) ?? []);
  }

  /** Owners take turns at a cluster, so that two cannot both be the first to ship one object. */
  async inTurn<T>(cluster: string, work: () => Promise<T>): Promise<T> {
    const turn = (this.#turns.get(cluster) ?? Promise.resolve()).then(work);
    const over = turn.catch(() => {});
    this.#turns.set(cluster, over);
    return turn.finally(() => this.#turns.get(cluster) === over && this.#turns.delete(cluster));
  }

  /** Another owner's work that has a claim on this object. One whose account is refused it has none. */
  rivalFor(address: Address, key: string): Work | undefined {
    return this.beside(address).find(
      (part) =>
        !part.isDeleting &&
        part.parcels.get(key)?.isImplied === false &&
        !(part.executor && troubleIn(part, key)?.state === "Rejected"),
    );
  }

  /** Each write is conditional on the work being as it was seen. If it is not, this throws a 409. */
  async write(
    address: Address,
    parts: readonly Work[],
    layout: Layout,
    consignment: DesiredObjects,
    stamp: WorkProgress,
  ): Promise<void> {
    for (const [index, parcels] of layout) {
      const part = parts.find((each) => indexOf(each) === index);
      if (part && parcels.length === 0) {
        await this.delete(part);
        continue;
      }
      const work = workOf(address, index, parcels, consignment.executorFor(parcels, parts), stamp);
      const body = { ...work, metadata: { ...work.metadata, ...preconditionOf(part) } };
      const stored = this.#informer.assume(await this.#hub.client.apply(manifestWorks, body));
      this.#index(stored, this.#informer.get({ namespace: stored.cluster, name: stored.name }));
    }
  }

  async delete({ cluster, name, uid, resourceVersion }: Work): Promise<void> {
    await this.#hub.client.delete(manifestWorks, { namespace: cluster, name }, { uid, resourceVersion });
  }

  stop(): void {
    this.#informer.stop();
  }

  /** Generated values are no part of the digest, and may differ from cluster to cluster. */
  #share(parcel: WorkManifest): WorkManifest {
    if (generatedValuesOf(parcel.body).length > 0) return parcel;
    const key = `${parcel.key} ${parcel.digest} ${parcel.bytes}`;
    const known = this.#shared.get(key);
    if (known && isDeepStrictEqual(known, parcel)) return known;
    if (!known) this.#shared.set(key, parcel);
    return parcel;
  }

  #index({ owner, cluster, name }: Work, current: Work | undefined): void {
    const byCluster = this.#byOwner.get(owner) ?? new Map<string, readonly Work[]>();
    const owners = this.#owners.get(cluster) ?? new Set<string>();
    const before = byCluster.get(cluster) ?? [];
    if (current && before.includes(current)) return;
    const parts = [...before.filter((part) => part.name !== name), ...(current ? [current] : [])];
    if (parts.length > 0) {
      byCluster.set(
        cluster,
        parts.sort((a, b) => indexOf(a) - indexOf(b)),
      );
      this.#byOwner.set(owner, byCluster);
      this.#owners.set(cluster, owners.add(owner));
      return;
    }
    if (byCluster.delete(cluster) && byCluster.size === 0) this.#byOwner.delete(owner);
    if (owners.delete(owner) && owners.size === 0) this.#owners.delete(cluster);
  }
}

function workOf(
  { owner, cluster }: Address,
  index: number,
  parcels: readonly WorkManifest[],
  executor: Executor | undefined,
  stamp: WorkProgress,
): ManifestWork {
  const kinds = Object.fromEntries(parcels.map(({ ref, kind }) => [groupKind(ref), kind]));
  const label: WorkAnnotation = { format: shipmentFormat, owner, index, kinds, seal: sealOf(parcels), stamp };
  // Made unique by a hash, since `a-b/c` and `a/b-c` read alike.
  const readable = owner.replace(/[/.]/g, "-").slice(0, 100);
  return {
    ...typeMeta(manifestWorks),
    metadata: {
      name: `${readable}-${digestOf(owner).slice(0, 8)}-${index}`,
      namespace: cluster,
      labels: { [labels.shipment]: "true", [labels.hostingSubscription]: hostingLabelOf(parseFullName(owner)) },
      annotations: { [annotations.hostingSubscription]: owner, [annotations.shipment]: JSON.stringify(label) },
    },
    spec: specOf(parcels, executor),
  };
}
