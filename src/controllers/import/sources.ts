import { annotations } from "../../api/keys.ts";
import { type KubeObject, type ObjectRef, refKey, refOf } from "../../api/object.ts";
import { type ClusterDeployment, clusterDeployments } from "../../api/provisioning/hive.ts";
import { type HostedCluster, hostedClusters } from "../../api/provisioning/hypershift.ts";
import { clusterApiClusters } from "../../api/topology/keys.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ControlLoop } from "../../kube/control-loop.ts";
import { Informer } from "../../kube/informer.ts";

/** The ClusterDeployment, HostedCluster or Cluster that a ManagedCluster of the same name can be imported from. */
export interface ImportSource extends ObjectRef {
  readonly uid: string;
  /** The admin kubeconfig's Secret, in the same namespace. Absent until the cluster has been provisioned. */
  readonly secret: string | undefined;
  /** The Subscription that it says it comes from. */
  readonly subscription: string | undefined;
}

interface SourceKind {
  readonly group: string;
  readonly kind: string;
  readonly version?: string;
  readonly metadataOnly?: boolean;
  secretOf(object: KubeObject): string | undefined;
}

const sourceKinds: SourceKind[] = [
  {
    ...clusterDeployments,
    secretOf: ({ spec }: ClusterDeployment) =>
      spec?.installed ? spec.clusterMetadata?.adminKubeconfigSecretRef?.name : undefined,
  },
  { ...hostedClusters, secretOf: ({ status }: HostedCluster) => status?.kubeconfig?.name },
  {
    ...clusterApiClusters,
    metadataOnly: true,
    secretOf: ({ metadata }) => `${metadata.name}-kubeconfig`,
  },
];

/** Watches each installer's kind for as long as the hub serves it, so a hub that has none makes no requests. */
export class ImportSources {
  readonly #hub: Cluster;
  readonly #wake: (name: string) => void;
  readonly #loop: ControlLoop;
  readonly #watches = new Map<string, { version: string; informer: Informer<KubeObject, ImportSource | undefined> }>();
  readonly #byName = new Map<string, Map<string, ImportSource>>();
  #first: Promise<unknown> | undefined;

  constructor(hub: Cluster, wake: (name: string) => void) {
    this.#hub = hub;
    this.#wake = wake;
    this.#loop = new ControlLoop(hub, "import-kinds", (group) => this.#follow(group), { concurrency: 1 });
    this.#loop.onStop(hub.onDiscoveryChanged((group) => this.#loop.add(group)));
  }

  /** Throws while a kind is unreadable, since the one object that counts might be of that kind. */
  async ready(): Promise<void> {
    // Started here, so that no kind is looked for until a cluster needs it.
    void this.#loop.start();
    this.#first ??= Promise.all(sourceKinds.map(({ group }) => this.#follow(group)));
    await this.#first.catch((error: unknown) => {
      this.#first = undefined;
      throw error;
    });
    await Promise.all([...this.#watches.values()].map(({ informer }) => informer.ready()));
  }

  /** In every namespace, apart from those being deleted. */
  named(name: string): ImportSource[] {
    return [...(this.#byName.get(name)?.values() ?? [])];
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    for (const { informer } of this.#watches.values()) informer.stop();
  }

  async #follow(group: string): Promise<undefined> {
    const { client, clock, log, discovery } = this.#hub;
    const kind = sourceKinds.find((candidate) => candidate.group === group);
    if (!kind) return;
    const resource = await discovery.findAnyVersion(group, kind.kind, kind.version);
    const known = this.#watches.get(group);
    if (known?.version === resource?.version) return;
    known?.informer.stop();
    for (const source of known?.informer.items() ?? []) this.#changed(source, undefined);
    this.#watches.delete(group);
    if (!resource) return;

    const selection = { metadataOnly: kind.metadataOnly };
    const keep = (object: KubeObject): ImportSource | undefined => sourceOf(object, kind);
    const informer = new Informer({ client, clock, log, resource, selection, keep });
    informer.listen((before, after) => this.#changed(before, after));
    this.#watches.set(group, { version: resource.version, informer });
  }

  #changed(before: ImportSource | undefined, after: ImportSource | undefined): void {
    const source = after ?? before;
    if (!source) return;
    const sources = this.#byName.get(source.name) ?? new Map<string, ImportSource>();
    if (after) sources.set(refKey(source), after);
    else sources.delete(refKey(source));
    if (sources.size > 0) this.#byName.set(source.name, sources);
    else this.#byName.delete(source.name);
    this.#wake(source.name);
  }
}

function sourceOf(object: KubeObject, kind: SourceKind): ImportSource | undefined {
  const { uid = "", deletionTimestamp, annotations: annotated } = object.metadata;
  if (deletionTimestamp) return undefined;
  return {
    ...refOf(object),
    uid,
    secret: kind.secretOf(object),
    subscription: annotated?.[annotations.hostingSubscription],
  };
}
