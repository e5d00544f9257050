import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, groupKind, refOf } from "../../../api/object.ts";
import { asProblem, Problem } from "../../../api/problem.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { withoutGenerated } from "../../../apply/rules/generated-values.ts";
import { DesiredObjects, type Terms } from "../../../apply/works/desired-objects.ts";
import { learnKinds, type RemoteKinds } from "../../../apply/works/remote-kind.ts";
import type { WorkManifest } from "../../../apply/works/work-manifest.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { pacer } from "../../../kube/concurrency.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Rights } from "../../ownership/trust.ts";
import { refuseKind } from "../../render/allowed-kinds.ts";
import type { Rendering } from "../../render/rendering.ts";
import type { Member } from "../../runtime.ts";
import { substitutes } from "../../settings.ts";
import type { RenderedRevision } from "../../source/tracker.ts";
import { hasReferences, substitute } from "./substitute.ts";
import type { Variants } from "./variants.ts";

/** What each cluster is to get of one candidate. */
export interface Targets {
  readonly revision: string;
  readonly byCluster: ReadonlyMap<string, DesiredObjects | Problem>;
  /** Equal for two candidates that render to the same. */
  readonly content: string;
  /** Likewise, but for no cluster in particular, so that clusters coming and going do not change it. */
  readonly base: string;
  readonly guessedKinds: readonly string[];
}

/** What is remembered of one rendering. */
interface Prepared {
  readonly terms: Terms;
  readonly wrapped: WeakMap<Manifest, WorkManifest | Problem>;
  readonly varying: readonly Manifest[];
  readonly content: string;
  /** By a hash of the manifests that vary. */
  byValues: Map<string, DesiredObjects>;
  readonly byCluster: WeakMap<ManagedCluster, { values: string; target: DesiredObjects | Problem }>;
}

/** Works out consignments under one Subscription's settings: once for each distinct input, however many clusters share it. */
export class TargetMaker {
  readonly #hub: Cluster;
  readonly #subscription: Subscription;
  readonly #rights: Rights;
  readonly #substitutes: boolean;
  readonly #prepared = new WeakMap<Rendering, Prepared>();
  /** Unchanged files give the same manifests in every revision, and are wrapped once while their kinds stay the same. */
  readonly #wrapped = new WeakMap<Manifest, WorkManifest | Problem>();
  #kinds: RemoteKinds = new Map();

  constructor(hub: Cluster, { subscription, rights }: Pick<Member, "subscription" | "rights">) {
    this.#hub = hub;
    this.#subscription = subscription;
    this.#rights = rights;
    this.#substitutes = substitutes(subscription);
  }

  get hasGuessed(): boolean {
    return [...this.#kinds.values()].some(({ namespaced }) => namespaced === undefined);
  }

  /** Beside the revision and the recipe, these decide what is shipped. */
  get settings(): string {
    const stated = this.#subscription.metadata.annotations;
    return digestOf([this.#substitutes, this.#rights.account, stated?.[annotations.currentNamespaceScoped]]);
  }

  async of(
    candidate: RenderedRevision,
    variants: Variants,
    clusters: readonly ManagedCluster[],
    signal?: AbortSignal,
  ): Promise<Targets> {
    const byCluster = new Map<string, DesiredObjects | Problem>();
    const base = await this.#prepare(candidate.rendering);
    const inUse = new Map([[base, new Map<string, DesiredObjects>()]]);
    const pace = pacer();
    for (const cluster of clusters) {
      const rendering = await variants.for(candidate, cluster, signal);
      if (rendering instanceof Problem) {
        byCluster.set(cluster.metadata.name, rendering);
        continue;
      }
      const prepared = this.#prepared.get(rendering) ?? (await this.#prepare(rendering));
      const { values, target } = prepared.byCluster.get(cluster) ?? consign(rendering, prepared, cluster);
      prepared.byCluster.set(cluster, { values, target });
      const used = inUse.get(prepared) ?? new Map<string, DesiredObjects>();
      inUse.set(prepared, target instanceof Problem ? used : used.set(values, target));
      byCluster.set(cluster.metadata.name, target);
      await pace();
    }
    for (const [prepared, used] of inUse) prepared.byValues = used;
    const contents = new Set(Array.from(inUse.keys(), ({ content }) => content));
    return {
      revision: candidate.revision,
      byCluster,
      content: digestOf([[...contents].sort(), this.settings]),
      base: base.content,
      guessedKinds: [...base.terms.kinds].flatMap(([name, { namespaced }]) => (namespaced === undefined ? [name] : [])),
    };
  }

  async #prepare(rendering: Rendering): Promise<Prepared> {
    const known = this.#prepared.get(rendering);
    if (known) return known;
    const { manifests } = rendering;
    const rights = this.#rights;
    // A confined tenant's CRD is refused, and must not get to say that a cluster-scoped kind has namespaces.
    const kinds = await learnKinds(
      this.#hub,
      manifests.map(({ object }) => object),
      !rights.isConfined,
    );
    const isAsBefore = [...kinds].every(([name, kind]) => digestOf(this.#kinds.get(name) ?? kind) === digestOf(kind));
    if (isAsBefore) this.#kinds = new Map([...this.#kinds, ...kinds]);
    const prepared: Prepared = {
      terms: this.#terms(kinds),
      wrapped: isAsBefore ? this.#wrapped : new WeakMap(),
      varying: this.#substitutes ? manifests.filter(hasReferences) : [],
      content: contentOf(manifests),
      byValues: new Map(),
      byCluster: new WeakMap(),
    };
    this.#prepared.set(rendering, prepared);
    return prepared;
  }

  #terms(kinds: RemoteKinds): Terms {
    const { metadata, spec } = this.#subscription;
    const rights = this.#rights;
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

function consign(
  { manifests }: Rendering,
  { varying, terms, wrapped, byValues }: Prepared,
  cluster: ManagedCluster,
): { values: string; target: DesiredObjects | Problem } {
  try {
    const filled = new Map(varying.map((manifest) => [manifest, substitute(manifest, cluster)]));
    const values = filled.size > 0 ? digestOf([...filled.values()]) : "";
    const target =
      byValues.get(values) ??
      new DesiredObjects(
        manifests.map((each) => filled.get(each) ?? each),
        terms,
        wrapped,
      );
    byValues.set(values, target);
    return { values, target };
  } catch (error) {
    return { values: "", target: asProblem(error, "SubstitutionFailed") };
  }
}

const digests = new WeakMap<Manifest, string>();

export function contentOf(manifests: readonly Manifest[]): string {
  const digestFor = (manifest: Manifest): string => {
    const digest = digests.get(manifest) ?? digestOf(withoutGenerated(manifest.object));
    digests.set(manifest, digest);
    return digest;
  };
  return digestOf(manifests.map(digestFor).sort());
}
