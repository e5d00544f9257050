import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, groupKind, refOf } from "../../../api/object.ts";
import { asProblem, Problem } from "../../../api/problem.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { withoutGenerated } from "../../../apply/rules/generated-values.ts";
import type { WorkManifestCache, WorkPolicy } from "../../../apply/works/desired-objects.ts";
import { DesiredObjects } from "../../../apply/works/desired-objects.ts";
import { learnKinds, type RemoteKinds } from "../../../apply/works/remote-kind.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { pacer } from "../../../kube/concurrency.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Rights } from "../../ownership/trust.ts";
import { refuseKind } from "../../render/allowed-kinds.ts";
import type { Rendering } from "../../render/rendering.ts";
import { substitutes } from "../../settings.ts";
import type { RenderedRevision } from "../../source/tracker.ts";
import { hasReferences, substitute } from "./substitute.ts";
import type { Variants } from "./variants.ts";

/** What each cluster is to get of one revision. */
export interface Targets {
  readonly revision: string;
  readonly byCluster: ReadonlyMap<string, DesiredObjects | Problem>;
  /** Equal for two revisions that render to the same. */
  readonly content: string;
  /** Likewise, but for no cluster in particular, so that clusters coming and going do not change it. */
  readonly base: string;
  readonly guessedKinds: readonly string[];
}

/** What is remembered of one rendering. */
interface Prepared {
  readonly policy: WorkPolicy;
  readonly cache: WorkManifestCache;
  readonly varying: readonly Manifest[];
  readonly content: string;
  /** By a hash of the manifests that vary. */
  byValues: Map<string, DesiredObjects>;
  readonly byCluster: WeakMap<ManagedCluster, { values: string; target: DesiredObjects | Problem }>;
}

/** Works out the desired objects under one Subscription's settings: once for each distinct input, however many clusters share it. */
export class TargetBuilder {
  readonly #hub: Cluster;
  readonly #subscription: Subscription;
  readonly rights: Rights;
  readonly #substitutes: boolean;
  readonly #prepared = new WeakMap<Rendering, Prepared>();
  /** Unchanged files give the same manifests in every revision, and are converted once while their kinds stay the same. */
  readonly #cache: WorkManifestCache = new WeakMap();
  readonly #digests = new WeakMap<Manifest, string>();
  readonly #hasReferences = new WeakMap<Manifest, boolean>();
  #kinds: RemoteKinds = new Map();

  constructor(hub: Cluster, subscription: Subscription, rights: Rights) {
    this.#hub = hub;
    this.#subscription = subscription;
    this.rights = rights;
    this.#substitutes = substitutes(subscription);
  }

  get hasGuessed(): boolean {
    return [...this.#kinds.values()].some(({ namespaced }) => namespaced === undefined);
  }

  /** Beside the revision and the RenderSpec, these decide what is sent. */
  get settings(): string {
    const stated = this.#subscription.metadata.annotations;
    return digestOf([this.#substitutes, this.rights.account, stated?.[annotations.currentNamespaceScoped]]);
  }

  async build(
    rendered: RenderedRevision,
    variants: Variants,
    clusters: readonly ManagedCluster[],
    signal?: AbortSignal,
  ): Promise<Targets> {
    const byCluster = new Map<string, DesiredObjects | Problem>();
    const base = await this.#prepare(rendered.rendering);
    const inUse = new Map([[base, new Map<string, DesiredObjects>()]]);
    const pace = pacer();
    for (const cluster of clusters) {
      const rendering = await variants.for(rendered, cluster, signal);
      if (rendering instanceof Problem) {
        byCluster.set(cluster.metadata.name, rendering);
        continue;
      }
      const prepared = this.#prepared.get(rendering) ?? (await this.#prepare(rendering));
      const { values, target } = prepared.byCluster.get(cluster) ?? targetFor(rendering, prepared, cluster);
      prepared.byCluster.set(cluster, { values, target });
      const used = inUse.get(prepared) ?? new Map<string, DesiredObjects>();
      inUse.set(prepared, target instanceof Problem ? used : used.set(values, target));
      byCluster.set(cluster.metadata.name, target);
      await pace();
    }
    for (const [prepared, used] of inUse) prepared.byValues = used;
    const contents = new Set(Array.from(inUse.keys(), ({ content }) => content));
    return {
      revision: rendered.revision,
      byCluster,
      content: digestOf([[...contents].sort(), this.settings]),
      base: base.content,
      guessedKinds: [...base.policy.kinds].flatMap(([name, { namespaced }]) =>
        namespaced === undefined ? [name] : [],
      ),
    };
  }

  /** A hash that is equal for two lists of the same objects. */
  contentOf(manifests: readonly Manifest[]): string {
    const digestFor = ({ object }: Manifest): string => digestOf(withoutGenerated(object));
    return digestOf(manifests.map((each) => cached(this.#digests, each, digestFor)).sort());
  }

  async #prepare(rendering: Rendering): Promise<Prepared> {
    const known = this.#prepared.get(rendering);
    if (known) return known;
    const { manifests } = rendering;
    const rights = this.rights;
    // A confined tenant's CRD is refused, and must not get to say that a cluster-scoped kind has namespaces.
    const kinds = await learnKinds(
      this.#hub,
      manifests.map(({ object }) => object),
      !rights.isConfined,
    );
    const isAsBefore = [...kinds].every(([name, kind]) => digestOf(this.#kinds.get(name) ?? kind) === digestOf(kind));
    if (isAsBefore) this.#kinds = new Map([...this.#kinds, ...kinds]);
    const prepared: Prepared = {
      policy: this.#policy(kinds),
      cache: isAsBefore ? this.#cache : new WeakMap(),
      varying: this.#substitutes ? manifests.filter((each) => cached(this.#hasReferences, each, hasReferences)) : [],
      content: this.contentOf(manifests),
      byValues: new Map(),
      byCluster: new WeakMap(),
    };
    this.#prepared.set(rendering, prepared);
    return prepared;
  }

  #policy(kinds: RemoteKinds): WorkPolicy {
    const { metadata, spec } = this.#subscription;
    const rights = this.rights;
    return {
      owner: fullName(metadata),
      executor: rights.account ? { namespace: metadata.namespace ?? "", name: rights.account } : undefined,
      kinds,
      place(object, namespaced) {
        const ref = refOf(object);
        const unscoped = `the hub does not serve ${groupKind(ref)}, so it cannot tell that the object would stay in its namespace; install the CRD on the hub, or name an account in ${annotations.serviceAccount}`;
        const refusal = refuseKind(spec, object) ?? (namespaced === undefined && rights.isConfined && unscoped);
        return refusal ? { refusal } : rights.place(object, { ...ref, namespaced: namespaced ?? true });
      },
    };
  }
}

function targetFor(
  { manifests }: Rendering,
  { varying, policy, cache, byValues }: Prepared,
  cluster: ManagedCluster,
): { values: string; target: DesiredObjects | Problem } {
  try {
    const filled = new Map(varying.map((manifest) => [manifest, substitute(manifest, cluster)]));
    const values = filled.size > 0 ? digestOf([...filled.values()]) : "";
    const target =
      byValues.get(values) ??
      new DesiredObjects(
        manifests.map((each) => filled.get(each) ?? each),
        policy,
        cache,
      );
    byValues.set(values, target);
    return { values, target };
  } catch (error) {
    return { values: "", target: asProblem(error, "SubstitutionFailed") };
  }
}

function cached<T>(cache: WeakMap<Manifest, T>, manifest: Manifest, compute: (manifest: Manifest) => T): T {
  const value = cache.get(manifest) ?? compute(manifest);
  cache.set(manifest, value);
  return value;
}
