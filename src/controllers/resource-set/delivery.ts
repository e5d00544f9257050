import { timestamp } from "../../api/conditions.ts";
import { digestOf } from "../../api/json.ts";
import { fullName, type KubeObject, parseFullName, type ResourceOf, typeMeta } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import { kubeconfigSecretName } from "../../api/resource-set/keys.ts";
import type { Binding, ResourceSet, SourceRef } from "../../api/resource-set/kinds.ts";
import { isPausedInClusterApi } from "../../api/topology/keys.ts";
import { backoffDelay } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { BindingDraft } from "./binding.ts";
import { decide, isActive, isSameSource, type Listed, refusalOf, selects, sourceRefsOf } from "./decide.ts";
import { type Content, describeSource, Sources } from "./sources.ts";
import { Workload } from "./workload.ts";

/** Each at the version that the hub serves. */
export interface Kinds {
  readonly clusters: ResourceOf<KubeObject>;
  readonly sets: ResourceOf<ResourceSet>;
  readonly bindings: ResourceOf<Binding>;
}

interface Job {
  readonly set: ResourceSet;
  readonly ref: SourceRef;
  readonly content: Content;
}

interface Attempt {
  /** Of everything whose change is worth trying again for at once. */
  readonly digest: string;
  readonly failures: number;
  readonly retryAt: number;
  /** For each job, why it is not done. */
  readonly faults: readonly (string | undefined)[];
}

const retryBackoff = { first: 1000, longest: 60_000 };

const editionOf = ({ metadata }: ResourceSet): string => `${metadata.uid} ${metadata.generation}`;

/** Applies to each Cluster what its sets still owe it, and keeps its binding. Keys are Clusters. */
export class DeliveryController extends LoopController {
  readonly sets: Informer<ResourceSet>;
  readonly clusters: Informer<KubeObject>;
  readonly sources: Sources;
  readonly #kinds: Kinds;
  readonly #bindings: Informer<Binding>;
  readonly #onResult: (setKey: string) => void;
  readonly #failed = new Map<string, Attempt>();
  readonly #results = new Map<string, Map<string, string[]>>();

  constructor(hub: Cluster, kinds: Kinds, onResult: (setKey: string) => void) {
    super(hub, "resource-set-delivery");
    this.#kinds = kinds;
    this.#onResult = onResult;
    this.clusters = this.loop.watchPrimary(kinds.clusters, (before, after) => relevantOf(before) !== relevantOf(after));
    this.#bindings = this.loop.watchPrimary(kinds.bindings);
    this.sets = this.loop.watch(kinds.sets, (before, after, key) => {
      const isSame = before && after && editionOf(before) === editionOf(after) && isActive(before) === isActive(after);
      return isSame ? [] : this.#clustersIn(parseFullName(key).namespace).map(({ metadata }) => fullName(metadata));
    });
    this.sources = new Sources(hub.client, this.loop, (namespace, ref) => {
      const users = this.#setsIn(namespace).filter((set) =>
        set.spec?.resources?.some((each) => isSameSource(each, ref)),
      );
      const isKubeconfig = ({ metadata }: KubeObject): boolean => ref.name === kubeconfigSecretName(metadata.name);
      return this.#clustersIn(namespace)
        .filter((cluster) => isKubeconfig(cluster) || users.some((set) => selects(set, cluster)))
        .map(({ metadata }) => fullName(metadata));
    });
  }

  /** What keeps a set from being fully applied to a Cluster. Undefined until that has been tried. */
  faultsOf(set: ResourceSet, cluster: KubeObject): readonly string[] | undefined {
    return this.#results.get(fullName(cluster.metadata))?.get(editionOf(set));
  }

  async list(set: ResourceSet): Promise<Listed[]> {
    const listed: Listed[] = [];
    for (const ref of sourceRefsOf(set))
      listed.push({ ref, source: await this.sources.read(set.metadata.namespace ?? "", ref) });
    return listed;
  }

  protected async reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const cluster = this.clusters.get(key);
    const stored = this.#bindings.get(key);
    if (!cluster || cluster.metadata.deletionTimestamp || isPausedInClusterApi(cluster)) {
      this.#failed.delete(key);
      this.#results.delete(key);
      return cluster || !stored ? undefined : this.#removeOrphan(stored);
    }
    const { namespace = "" } = cluster.metadata;
    const draft = new BindingDraft(stored, cluster);
    for (const name of draft.setNames) {
      if (draft.isFor(name, this.sets.get({ namespace, name }))) continue;
      // The cache of sets may be behind that of bindings.
      if (!draft.isFor(name, await this.cluster.client.get(this.#kinds.sets, { namespace, name }))) draft.drop(name);
    }

    const sets = this.#setsIn(namespace).filter((set) => isActive(set) && selects(set, cluster));
    const results = new Map<string, string[]>();
    const jobs: Job[] = [];
    for (const set of sets) {
      const listed = await this.list(set);
      if (refusalOf(listed)) continue;
      const steps = listed.map((each) => ({ ...each, ...decide(set, each, draft.recordOf(set, each.ref)) }));
      results.set(
        editionOf(set),
        steps.flatMap((step) => (step.action === "report" ? [step.message] : [])),
      );
      for (const step of steps) if (step.action === "apply") jobs.push({ set, ref: step.ref, content: step.content });
    }
    const attempt = await this.#attempt(cluster, jobs, draft, signal);
    await this.#save(stored, draft);

    for (const [index, { set }] of jobs.entries()) {
      const fault = attempt?.faults[index];
      if (fault) results.get(editionOf(set))?.push(fault);
    }
    this.#results.set(key, results);
    for (const { metadata } of sets) this.#onResult(fullName(metadata));
    return attempt?.retryAt;
  }

  /** Undefined when every job is done. The same jobs are not tried again before their time. */
  async #attempt(
    cluster: KubeObject,
    jobs: Job[],
    draft: BindingDraft,
    signal: AbortSignal,
  ): Promise<Attempt | undefined> {
    const { clock } = this.cluster;
    const { namespace = "", name, uid } = cluster.metadata;
    const key = fullName(cluster.metadata);
    const kubeconfig = this.sources.metadataOf(namespace, { kind: "Secret", name: kubeconfigSecretName(name) });
    const owed = jobs.map(({ set, ref, content }) => [set.metadata.uid, ref, content.hash]);
    const digest = digestOf([uid, kubeconfig?.resourceVersion, owed]);
    const last = this.#failed.get(key);
    if (last?.digest === digest && last.retryAt > clock.now()) return last;

    this.#failed.delete(key);
    if (jobs.length === 0) return undefined;
    const faults = kubeconfig
      ? await this.#deliver(cluster, jobs, draft, signal)
      : jobs.map(() => `waits for the Secret ${kubeconfigSecretName(name)}`);
    if (!faults.some(Boolean)) return undefined;
    const failures = last?.digest === digest ? last.failures + 1 : 1;
    const attempt = { digest, failures, faults, retryAt: clock.now() + backoffDelay(retryBackoff, failures) };
    this.#failed.set(key, attempt);
    return attempt;
  }

  async #deliver(
    cluster: KubeObject,
    jobs: Job[],
    draft: BindingDraft,
    signal: AbortSignal,
  ): Promise<Attempt["faults"]> {
    const workload = await Workload.connect(this.cluster, cluster, signal).catch(messageOf);
    if (typeof workload === "string") {
      signal.throwIfAborted();
      return jobs.map(() => workload);
    }
    try {
      const faults: (string | undefined)[] = [];
      for (const { set, ref, content } of jobs) {
        const fault = await workload.apply(set, ref, content.manifests, signal).catch(messageOf);
        signal.throwIfAborted();
        const when = !fault && { lastAppliedTime: timestamp(this.cluster.clock.now()) };
        draft.record(set, { kind: ref.kind, name: ref.name, hash: content.hash, applied: !fault, ...when });
        faults.push(fault && `${describeSource(ref)}: ${fault}`);
      }
      return faults;
    } finally {
      await workload.close();
    }
  }

  async #save(stored: Binding | undefined, draft: BindingDraft): Promise<void> {
    if (!draft.isChanged) return;
    const { client } = this.cluster;
    const { bindings } = this.#kinds;
    const wanted = draft.result();
    if (wanted && stored) this.#bindings.assume(await client.patch(bindings, stored.metadata, wanted));
    else if (wanted) this.#bindings.assume(await client.create(bindings, { ...typeMeta(bindings), ...wanted }));
    else if (stored)
      await client.delete(bindings, stored.metadata, { resourceVersion: stored.metadata.resourceVersion });
  }

  async #removeOrphan({ metadata }: Binding): Promise<undefined> {
    const { client } = this.cluster;
    if (metadata.deletionTimestamp || (await client.get(this.#kinds.clusters, metadata))) return;
    await client.delete(this.#kinds.bindings, metadata, { uid: metadata.uid });
  }

  #setsIn(namespace: string): ResourceSet[] {
    const sets = this.sets.items().filter(({ metadata }) => metadata.namespace === namespace);
    return sets.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  #clustersIn(namespace: string): KubeObject[] {
    return this.clusters.items().filter(({ metadata }) => metadata.namespace === namespace);
  }
}

/** What of a Cluster matters to its sets. */
export function relevantOf(cluster: KubeObject): string {
  const { uid, labels, deletionTimestamp } = cluster.metadata;
  return JSON.stringify([uid, labels, deletionTimestamp, isPausedInClusterApi(cluster)]);
}
