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
import { decide, isActive, isSameSource, type ListedSource, refusalOf, selects, sourceRefsOf } from "./decide.ts";
import { describeSource, ResourceSources, type SourceContent } from "./sources.ts";
import { WorkloadCluster } from "./workload-cluster.ts";

/** Each at the version that the hub serves. */
export interface ResourceSetKinds {
  readonly clusters: ResourceOf<KubeObject>;
  readonly sets: ResourceOf<ResourceSet>;
  readonly bindings: ResourceOf<Binding>;
}

interface PendingApply {
  readonly set: ResourceSet;
  readonly ref: SourceRef;
  readonly content: SourceContent;
}

interface Attempt {
  /** A hash of the inputs. If it changes, the retry does not wait for `retryAt`. */
  readonly digest: string;
  readonly failures: number;
  readonly retryAt: number;
  /** For each pending source, why it is not applied. */
  readonly errors: readonly (string | undefined)[];
}

const retryBackoff = { first: 1000, longest: 60_000 };

const generationKeyOf = ({ metadata }: ResourceSet): string => `${metadata.uid} ${metadata.generation}`;

/** Applies each Cluster's pending resources, and keeps its binding. Keys are Clusters. */
export class ResourceSetApplier extends LoopController {
  readonly sets: Informer<ResourceSet>;
  readonly clusters: Informer<KubeObject>;
  readonly sources: ResourceSources;
  readonly #kinds: ResourceSetKinds;
  readonly #bindings: Informer<Binding>;
  readonly #onResult: (setKey: string) => void;
  readonly #failed = new Map<string, Attempt>();
  readonly #results = new Map<string, Map<string, string[]>>();

  constructor(hub: Cluster, kinds: ResourceSetKinds, onResult: (setKey: string) => void) {
    super(hub, "resource-set-delivery");
    this.#kinds = kinds;
    this.#onResult = onResult;
    this.clusters = this.loop.watchPrimary(
      kinds.clusters,
      (before, after) => relevantFieldsOf(before) !== relevantFieldsOf(after),
    );
    this.#bindings = this.loop.watchPrimary(kinds.bindings);
    this.sets = this.loop.watch(kinds.sets, (before, after, key) => {
      const isSame =
        before && after && generationKeyOf(before) === generationKeyOf(after) && isActive(before) === isActive(after);
      return isSame ? [] : this.#clustersIn(parseFullName(key).namespace).map(({ metadata }) => fullName(metadata));
    });
    this.sources = new ResourceSources(hub.client, this.loop, (namespace, ref) => {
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
  errorsOf(set: ResourceSet, cluster: KubeObject): readonly string[] | undefined {
    return this.#results.get(fullName(cluster.metadata))?.get(generationKeyOf(set));
  }

  async list(set: ResourceSet): Promise<ListedSource[]> {
    const listed: ListedSource[] = [];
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
    const pending: PendingApply[] = [];
    for (const set of sets) {
      const listed = await this.list(set);
      if (refusalOf(listed)) continue;
      const steps = listed.map((each) => ({ ...each, ...decide(set, each, draft.recordOf(set, each.ref)) }));
      results.set(
        generationKeyOf(set),
        steps.flatMap((step) => (step.action === "report" ? [step.message] : [])),
      );
      for (const step of steps)
        if (step.action === "apply") pending.push({ set, ref: step.ref, content: step.content });
    }
    const attempt = await this.#attempt(cluster, pending, draft, signal);
    await this.#save(stored, draft);

    for (const [index, { set }] of pending.entries()) {
      const fault = attempt?.errors[index];
      if (fault) results.get(generationKeyOf(set))?.push(fault);
    }
    this.#results.set(key, results);
    for (const { metadata } of sets) this.#onResult(fullName(metadata));
    return attempt?.retryAt;
  }

  /** Undefined when everything is applied. The same sources are not tried again before their time. */
  async #attempt(
    cluster: KubeObject,
    pending: PendingApply[],
    draft: BindingDraft,
    signal: AbortSignal,
  ): Promise<Attempt | undefined> {
    const { clock } = this.cluster;
    const { namespace = "", name, uid } = cluster.metadata;
    const key = fullName(cluster.metadata);
    const kubeconfig = this.sources.metadataOf(namespace, { kind: "Secret", name: kubeconfigSecretName(name) });
    const inputs = pending.map(({ set, ref, content }) => [set.metadata.uid, ref, content.hash]);
    const digest = digestOf([uid, kubeconfig?.resourceVersion, inputs]);
    const last = this.#failed.get(key);
    if (last?.digest === digest && last.retryAt > clock.now()) return last;

    this.#failed.delete(key);
    if (pending.length === 0) return undefined;
    const errors = kubeconfig
      ? await this.#apply(cluster, pending, draft, signal)
      : pending.map(() => `waits for the Secret ${kubeconfigSecretName(name)}`);
    if (!errors.some(Boolean)) return undefined;
    const failures = last?.digest === digest ? last.failures + 1 : 1;
    const attempt = { digest, failures, errors, retryAt: clock.now() + backoffDelay(retryBackoff, failures) };
    this.#failed.set(key, attempt);
    return attempt;
  }

  async #apply(
    cluster: KubeObject,
    pending: PendingApply[],
    draft: BindingDraft,
    signal: AbortSignal,
  ): Promise<Attempt["errors"]> {
    const workload = await WorkloadCluster.connect(this.cluster, cluster, signal).catch(messageOf);
    if (typeof workload === "string") {
      signal.throwIfAborted();
      return pending.map(() => workload);
    }
    try {
      const errors: (string | undefined)[] = [];
      for (const { set, ref, content } of pending) {
        const fault = await workload.apply(set, ref, content.manifests, signal).catch(messageOf);
        signal.throwIfAborted();
        const when = !fault && { lastAppliedTime: timestamp(this.cluster.clock.now()) };
        draft.record(set, { kind: ref.kind, name: ref.name, hash: content.hash, applied: !fault, ...when });
        errors.push(fault && `${describeSource(ref)}: ${fault}`);
      }
      return errors;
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

/** The fields of a Cluster that affect its sets. */
export function relevantFieldsOf(cluster: KubeObject): string {
  const { uid, labels, deletionTimestamp } = cluster.metadata;
  return JSON.stringify([uid, labels, deletionTimestamp, isPausedInClusterApi(cluster)]);
}
