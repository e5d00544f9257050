import { isDeepStrictEqual } from "node:util";
import { WeakValues } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { annotations, hostingLabelOf, labels } from "../../api/keys.ts";
import { groupKind, parseFullName, typeMeta } from "../../api/object.ts";
import { type ManifestWork, manifestWorks, type WorkSpec } from "../../api/work/manifest-work.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { Informer } from "../../kube/informer.ts";
import type { HealthRules } from "../rules/custom-health.ts";
import { generatedValuesOf } from "../rules/generated-values.ts";
import { preconditionOf } from "../sync/write.ts";
import type { DesiredObjects } from "./desired-objects.ts";
import type { Orphaning } from "./orphaning.ts";
import type { WorkContents } from "./packing.ts";
import { readWork, statusIn, type Work, type WorkAnnotation, type WorkProgress, workAnnotationFormat } from "./work.ts";
import { WorkManifest } from "./work-manifest.ts";
import { specOf } from "./work-spec.ts";
import { versionsUpTo } from "./work-version.ts";

/** One owner's works, by cluster. A cluster's list is in order of index, and is replaced whenever any of them changes. */
export type WorksByCluster = ReadonlyMap<string, readonly Work[]>;

export interface WorkAddress {
  readonly owner: string;
  readonly cluster: string;
}

/** The ManifestWorks that carry Subscriptions' objects. Each names its owner, so they are their own inventory. */
export class WorkCache {
  readonly #hub: Cluster;
  readonly #informer: Informer<ManifestWork, Work>;
  readonly #byOwner = new Map<string, Map<string, readonly Work[]>>();
  readonly #owners = new Map<string, Set<string>>();
  readonly #locks = new Map<string, Promise<unknown>>();
  readonly #interned = new WeakValues<string, WorkManifest>();
  #healthRules: HealthRules;

  constructor(hub: Cluster, onChange: (owner: string) => void, healthRules: HealthRules) {
    this.#healthRules = healthRules;
    const { client, clock, log } = hub;
    this.#hub = hub;
    const keep = (stored: ManifestWork): Work =>
      readWork(stored, this.#informer.get(stored.metadata), (manifest) => this.#intern(manifest), this.#healthRules);
    const selection = { labelSelector: labels.shipment };
    this.#informer = new Informer({ client, clock, log, resource: manifestWorks, selection, keep, keepsOnce: true });
    this.#informer.listen((before, after) => {
      if (before && before.owner !== after?.owner) this.#index(before, undefined);
      if (after) this.#index(after, after);
      for (const work of [before, after]) if (work) onChange(work.owner);
    });
  }

  get healthRules(): HealthRules {
    return this.#healthRules;
  }

  /** Feedback is judged as it is read, so it is all read again. */
  useHealthRules(rules: HealthRules): void {
    if (rules === this.#healthRules) return;
    this.#healthRules = rules;
    this.#informer.reread();
  }

  /** Throws while the works cannot be listed. */
  async of(owner: string): Promise<WorksByCluster> {
    await this.#informer.ready();
    return new Map(this.#byOwner.get(owner));
  }

  /** Other owners' works for the same cluster. */
  #othersOn({ owner, cluster }: WorkAddress): Work[] {
    const others = [...(this.#owners.get(cluster) ?? [])].filter((each) => each !== owner);
    return others.flatMap((other) => this.#byOwner.get(other)?.get(cluster) ?? []);
  }

  /** Owners write to a cluster one at a time, so that two cannot both be the first to send one object. */
  async withClusterLock<T>(cluster: string, write: () => Promise<T>): Promise<T> {
    const result = (this.#locks.get(cluster) ?? Promise.resolve()).then(write);
    const lock = result.catch(() => {});
    this.#locks.set(cluster, lock);
    return result.finally(() => this.#locks.get(cluster) === lock && this.#locks.delete(cluster));
  }

  /** Another owner's work that has a claim on this object. One whose account is refused it has none. */
  conflictingWork(address: WorkAddress, key: string): Work | undefined {
    return this.#othersOn(address).find(
      (work) =>
        !work.isDeleting &&
        work.manifests.get(key)?.isImplied === false &&
        !(work.executor && statusIn(work, key)?.state === "Rejected"),
    );
  }

  /** Each write is conditional on the work being as it was seen. If it is not, this throws a 409. */
  async write(
    address: WorkAddress,
    works: readonly Work[],
    contents: WorkContents,
    objects: Pick<DesiredObjects, "executorFor">,
    progress: WorkProgress,
    orphaning: Orphaning,
  ): Promise<void> {
    for (const [index, manifests] of contents) {
      const work = works.find((each) => each.index === index);
      if (work && manifests.length === 0) {
        await this.delete(work);
        continue;
      }
      const wanted = workOf(
        address,
        index,
        manifests,
        progress,
        work,
        specOf(manifests, objects.executorFor(manifests, works), orphaning, this.#healthRules),
      );
      const body = { ...wanted, metadata: { ...wanted.metadata, ...preconditionOf(work) } };
      const stored = this.#informer.assume(await this.#hub.client.apply(manifestWorks, body));
      this.#index(stored, this.#informer.get({ namespace: stored.cluster, name: stored.name }));
    }
  }

  /** Changes a work's orphaning rules, and nothing else. */
  async setRules(work: Work, orphaning: Orphaning): Promise<void> {
    const { index, manifests, executor, progress } = work;
    const contents = new Map([[index, [...manifests.values()]]]);
    if (!progress) return;
    await this.write(
      work,
      [work],
      contents,
      { executorFor: () => executor },
      { ...progress, at: progress.at + 1 },
      orphaning,
    );
  }

  /** Changes what a work asks its agent to report. Its manifests and its place in a rollout stay. */
  async askForFeedback(work: Work): Promise<void> {
    const { cluster: namespace, name, resourceVersion, executor } = work;
    const manifests = [...work.manifests.values()];
    // The work of a Job that deletes itself takes no edit.
    if (work.isDeleting || work.isEdited || work.runsOnce) return;
    const { manifestConfigs = [] } = specOf(manifests, executor, {}, this.#healthRules);
    const spec = { manifestConfigs: manifestConfigs.map((each) => ({ ...each, conditionRules: undefined })) };
    const patched = await this.#hub.client.patch(
      manifestWorks,
      { namespace, name },
      { metadata: { resourceVersion }, spec },
    );
    this.#index(this.#informer.assume(patched), this.#informer.get({ namespace, name }));
  }

  async delete({ cluster, name, uid, resourceVersion }: Work): Promise<void> {
    await this.#hub.client.delete(manifestWorks, { namespace: cluster, name }, { uid, resourceVersion });
  }

  /** Deletes a work and leaves its objects. Only fleetsync's own agent honours this option without having applied it. */
  async orphan(work: Work): Promise<void> {
    const { cluster: namespace, name, uid } = work;
    const patch = {
      metadata: { uid },
      spec: { deleteOption: { propagationPolicy: "Orphan", selectivelyOrphans: null } },
    };
    const { metadata } = await this.#hub.client.patch(manifestWorks, { namespace, name }, patch, {
      metadataOnly: true,
    });
    await this.delete({ ...work, resourceVersion: metadata.resourceVersion ?? "" });
  }

  stop(): void {
    this.#informer.stop();
  }

  /** Generated values are no part of the digest, and may differ from cluster to cluster. */
  #intern(manifest: WorkManifest): WorkManifest {
    if (generatedValuesOf(manifest.body).length > 0) return manifest;
    const key = `${manifest.key} ${manifest.digest} ${manifest.bytes}`;
    const known = this.#interned.get(key);
    if (known && isDeepStrictEqual(known, manifest)) return known;
    if (!known) this.#interned.set(key, manifest);
    return manifest;
  }

  #index({ owner, cluster, name }: Work, current: Work | undefined): void {
    const byCluster = this.#byOwner.get(owner) ?? new Map<string, readonly Work[]>();
    const owners = this.#owners.get(cluster) ?? new Set<string>();
    const before = byCluster.get(cluster) ?? [];
    if (current && before.includes(current)) return;
    const works = [...before.filter((work) => work.name !== name), ...(current ? [current] : [])];
    if (works.length > 0) {
      byCluster.set(
        cluster,
        works.sort((a, b) => a.index - b.index),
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
  { owner, cluster }: WorkAddress,
  index: number,
  manifests: readonly WorkManifest[],
  progress: WorkProgress,
  replaced: Work | undefined,
  spec: WorkSpec,
): ManifestWork {
  const kinds = Object.fromEntries(manifests.map(({ ref, kind }) => [groupKind(ref), kind]));
  const annotation: WorkAnnotation = {
    format: workAnnotationFormat,
    owner,
    index,
    kinds,
    seal: WorkManifest.checksum(manifests),
    stamp: progress,
    earlier: versionsUpTo(replaced?.version),
  };
  // Made unique by a hash, since `a-b/c` and `a/b-c` read alike.
  const readable = owner.replace(/[/.]/g, "-").slice(0, 100);
  return {
    ...typeMeta(manifestWorks),
    metadata: {
      name: `${readable}-${digestOf(owner).slice(0, 8)}-${index}`,
      namespace: cluster,
      labels: { [labels.shipment]: "true", [labels.hostingSubscription]: hostingLabelOf(parseFullName(owner)) },
      annotations: { [annotations.hostingSubscription]: owner, [annotations.shipment]: JSON.stringify(annotation) },
    },
    spec,
  };
}
