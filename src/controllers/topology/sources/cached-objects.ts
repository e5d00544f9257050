import { valueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { fieldManager } from "../../../api/keys.ts";
import { apiVersionOf, fullName, groupKind, type KubeObject } from "../../../api/object.ts";
import { clusterSecretType, isClusterApi, topologyLabels, topologyManagers } from "../../../api/topology/keys.ts";
import type { Cancel } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import type { ServedResource } from "../../../kube/discovery.ts";
import { Informer } from "../../../kube/informer.ts";
import type { KindChoice, ObjectSource } from "./observe.ts";

export interface KindWatch {
  readonly resource: ServedResource;
  readonly cache: Informer<KubeObject>;
  /** Full names of objects, by the full name of the Cluster that they are labelled with. */
  readonly byCluster: Map<string, Set<string>>;
}

/** Discovery can lag the event of a CRD. */
const discoveryLag = 1000;

/** Watches whichever kinds the classes turn out to name, and wakes a Cluster when something that it read changes. */
export class CachedObjects {
  readonly #cluster: Cluster;
  readonly #wake: (key: string) => void;
  readonly #resources = new Map<string, { group: string; found: Promise<ServedResource | undefined> }>();
  readonly #watches = new Map<string, KindWatch>();
  /**
   * By object or kind, the Clusters that read it. Each reconcile registers again, so an entry is dropped once it has
   * fired.
   */
  readonly #readers = new Map<string, Set<string>>();
  readonly #timers = new Map<string, Cancel>();
  readonly #onKinds: () => void;
  #stopWatchingKinds: Cancel | undefined;
  #isStopped = false;

  constructor(cluster: Cluster, wake: (key: string) => void, onKinds: () => void) {
    this.#cluster = cluster;
    this.#wake = wake;
    this.#onKinds = onKinds;
  }

  start(): void {
    this.#stopWatchingKinds = this.#cluster.onKindsChanged((group) => this.#kindsChanged(group));
  }

  stop(): void {
    this.#isStopped = true;
    this.#stopWatchingKinds?.();
    for (const cancel of this.#timers.values()) cancel();
    for (const { cache } of this.#watches.values()) cache.stop();
  }

  /** The cache, as one Cluster reads it. */
  readBy(reader: string): ObjectSource {
    const note = (subject: string): void => {
      this.#readers.set(subject, (this.#readers.get(subject) ?? new Set<string>()).add(reader));
    };
    return {
      get: async (ref) => {
        note(`${groupKind(ref)} ${fullName(ref)}`);
        const watch = await this.watch(ref);
        const cached = watch?.cache.get(ref);
        if (cached || !watch || ref.kind === "Secret") return cached;
        // Something refers to it, so it may exist and not be cached yet.
        return this.#cluster.client.get<KubeObject>(watch.resource, ref);
      },
      byCluster: async (type, namespace, name) => {
        note(`${groupKind(type)} of ${namespace}/${name}`);
        const watch = await this.watch(type);
        return [...(watch?.byCluster.get(`${namespace}/${name}`) ?? [])].flatMap((key) => watch?.cache.get(key) ?? []);
      },
    };
  }

  forget(reader: string): void {
    for (const [subject, readers] of this.#readers) {
      if (readers.delete(reader) && readers.size === 0) this.#readers.delete(subject);
    }
  }

  /** Undefined if the kind is not served. Throws if it cannot be listed. */
  async watch({ group, kind, version }: KindChoice): Promise<KindWatch | undefined> {
    const choice = `${groupKind({ group, kind })} ${version}`;
    const known = this.#resources.get(choice) ?? {
      group,
      found: this.#cluster.discovery.findAnyVersion(group, kind, version),
    };
    this.#resources.set(choice, known);
    const resource = await known.found.catch((error: unknown) => {
      this.#resources.delete(choice);
      throw error;
    });
    if (!resource) return undefined;
    if (this.#isStopped) throw new Error("the watches have stopped");
    const key = `${apiVersionOf(resource)} ${kind}`;
    const watch = this.#watches.get(key) ?? this.#open(key, resource);
    await watch.cache.ready();
    return watch;
  }

  #open(key: string, resource: ServedResource): KindWatch {
    const { client, clock, log } = this.#cluster;
    const selection =
      resource.kind === "Secret" ? { fieldSelector: `type=${clusterSecretType}`, metadataOnly: true } : {};
    const onLost = (): void => {
      cache.stop();
      this.#watches.delete(key);
      this.#kindsChanged(resource.group);
    };
    const cache = new Informer<KubeObject>({ client, clock, log, resource, selection, keep: trimmed, onLost });
    const watch = { resource, cache, byCluster: new Map<string, Set<string>>() };
    cache.listen((before, after, name) => this.#changed(watch, before, after, name));
    this.#watches.set(key, watch);
    return watch;
  }

  #changed(
    { resource, byCluster }: KindWatch,
    before: KubeObject | undefined,
    after: KubeObject | undefined,
    name: string,
  ): void {
    const [was, is] = [before, after].map(clusterOf);
    if (was && byCluster.get(was)?.delete(name) && byCluster.get(was)?.size === 0) byCluster.delete(was);
    if (is) byCluster.set(is, (byCluster.get(is) ?? new Set<string>()).add(name));
    if (before && after && relevantDigestOf(before) === relevantDigestOf(after)) return;

    if (isClusterApi((after ?? before) as KubeObject, "Cluster")) this.#wake(name);
    const kind = groupKind(resource);
    for (const subject of [`${kind} ${name}`, `${kind} of ${was}`, `${kind} of ${is}`]) {
      for (const reader of this.#readers.get(subject) ?? []) this.#wake(reader);
      this.#readers.delete(subject);
    }
  }

  #kindsChanged(group: string): void {
    const choices = (): string[] =>
      [...this.#resources].flatMap(([choice, known]) => (known.group === group ? [choice] : []));
    if (this.#isStopped || choices().length === 0) return;
    this.#timers.get(group)?.();
    const refresh = (): void => {
      this.#cluster.discovery.forget(group);
      for (const choice of choices()) this.#resources.delete(choice);
      this.#onKinds();
    };
    this.#timers.set(group, this.#cluster.clock.after(discoveryLag, refresh));
  }
}

function clusterOf(object: KubeObject | undefined): string | undefined {
  const name = object?.metadata.labels?.[topologyLabels.clusterName];
  return name && fullName({ namespace: object?.metadata.namespace, name });
}

/** Machines are many, and only their versions matter. */
function trimmed(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = object;
  if (isClusterApi(object, "Machine")) {
    const { name, namespace, labels } = metadata;
    return {
      apiVersion,
      kind,
      metadata: { name, namespace, labels },
      spec: { version: valueAt(object, ["spec", "version"]) },
    };
  }
  const managers: unknown[] = [fieldManager, topologyManagers.clusterApi];
  return {
    ...object,
    metadata: {
      ...metadata,
      managedFields: metadata.managedFields?.filter(({ manager }) => managers.includes(manager)),
    },
  };
}

const statusFields = [
  "version",
  "observedGeneration",
  "replicas",
  "updatedReplicas",
  "upToDateReplicas",
  "readyReplicas",
];

/** A hash of the fields that a decision can depend on, which leaves out most of the status. */
function relevantDigestOf(object: KubeObject): string {
  const { uid, labels, annotations, ownerReferences, deletionTimestamp, managedFields } = object.metadata;
  const status = statusFields.map((field) => valueAt(object, ["status", field]));
  return digestOf([
    uid,
    labels,
    annotations,
    ownerReferences,
    deletionTimestamp,
    managedFields?.length,
    object.spec,
    status,
  ]);
}
