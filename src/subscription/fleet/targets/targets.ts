import { cached } from "../../../api/collections.ts";
import type { ClusterValues } from "../../../api/delivery.ts";
import { digestOf } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { asProblem, Problem } from "../../../api/problem.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import type { Subscription } from "../../../api/subscription.ts";
import { pacer } from "../../../kube/concurrency.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Rights } from "../../ownership/trust.ts";
import { contentOf } from "../../render/content.ts";
import type { Rendering } from "../../render/rendering.ts";
import { substitutes } from "../../settings.ts";
import type { RenderedRevision } from "../../source/tracker.ts";
import type { RenderTarget, Variants } from "../../source/variants.ts";
import { hasReferences, substitute, valuesOf, variablesIn } from "./substitute.ts";

/** What one cluster is to get of a revision, before it is put into works or Bundles. */
export interface Target {
  readonly rendering: Rendering;
  /** Absent if no object refers to the cluster. */
  readonly values: ClusterValues | undefined;
  /** The objects with those references filled in. Clusters that are to get the same share one list. */
  readonly manifests: readonly Manifest[];
}

export interface Targets {
  readonly byCluster: ReadonlyMap<string, Target | Problem>;
  /** Equal for two revisions that render to the same. */
  readonly content: string;
  /** Likewise, but for no cluster in particular, so that clusters coming and going do not change it. */
  readonly base: string;
  /** Those of all these renderings. Absent if there are none. */
  readonly objectsRead: Record<string, string> | undefined;
}

/** What is remembered of one rendering. */
interface Prepared {
  readonly varying: readonly Manifest[];
  readonly variables: ReadonlySet<string>;
  readonly content: string;
  /** The same without what charts render for an upgrade, which earlier releases did not count. */
  readonly asInstalled: string;
  /** By a hash of the manifests that vary. */
  byValues: Map<string, readonly Manifest[]>;
  readonly byCluster: WeakMap<ManagedCluster, { digest: string; target: Target | Problem }>;
}

/** Works out each cluster's objects under one Subscription's settings: once for each distinct input. */
export class TargetBuilder {
  /** Beside the revision and the RenderSpec, these decide what is sent. */
  readonly settings: string;
  readonly #substitutes: boolean;
  readonly #prepared = new WeakMap<Rendering, Prepared>();
  readonly #hasReferences = new WeakMap<Manifest, boolean>();

  constructor(subscription: Subscription, { account }: Rights) {
    const stated = subscription.metadata.annotations;
    this.#substitutes = substitutes(subscription);
    this.settings = digestOf([this.#substitutes, account, stated?.[annotations.currentNamespaceScoped]]);
  }

  async build(
    rendered: RenderedRevision,
    variants: Variants,
    clusters: readonly { cluster: ManagedCluster; target: RenderTarget }[],
    signal?: AbortSignal,
  ): Promise<Targets> {
    const byCluster = new Map<string, Target | Problem>();
    const base = this.#prepare(rendered.rendering);
    const inUse = new Map([[base, new Map<string, readonly Manifest[]>()]]);
    const read = new Map(Object.entries(rendered.rendering.objectsRead));
    const pace = pacer();
    for (const { cluster, target: renderTarget } of clusters) {
      const rendering = await variants.for(rendered, renderTarget, signal);
      if (rendering instanceof Problem) {
        byCluster.set(cluster.metadata.name, rendering);
        continue;
      }
      for (const [name, hash] of Object.entries(rendering.objectsRead)) read.set(name, hash);
      const prepared = this.#prepare(rendering);
      const { digest, target } = cached(prepared.byCluster, cluster, () => targetFor(rendering, prepared, cluster));
      const used = inUse.get(prepared) ?? new Map<string, readonly Manifest[]>();
      inUse.set(prepared, target instanceof Problem ? used : used.set(digest, target.manifests));
      byCluster.set(cluster.metadata.name, target);
      await pace();
    }
    for (const [prepared, used] of inUse) prepared.byValues = used;
    const contents = new Set(Array.from(inUse.keys(), ({ content }) => content));
    return {
      byCluster,
      content: digestOf([[...contents].sort(), this.settings]),
      base: base.asInstalled,
      objectsRead: read.size > 0 ? Object.fromEntries([...read].sort()) : undefined,
    };
  }

  #prepare(rendering: Rendering): Prepared {
    return cached(this.#prepared, rendering, ({ manifests }) => {
      const varying = this.#substitutes
        ? manifests.filter((each) => cached(this.#hasReferences, each, hasReferences))
        : [];
      const variables = new Set(varying.flatMap(variablesIn));
      const content = contentOf(manifests);
      const installed = rendering.asInstalled;
      const asInstalled = installed.length === manifests.length ? content : contentOf(installed);
      return { varying, variables, content, asInstalled, byValues: new Map(), byCluster: new WeakMap() };
    });
  }
}

function targetFor(
  rendering: Rendering,
  { varying, variables, byValues }: Prepared,
  cluster: ManagedCluster,
): { digest: string; target: Target | Problem } {
  if (varying.length === 0)
    return { digest: "", target: { rendering, values: undefined, manifests: rendering.manifests } };
  try {
    const values = valuesOf(cluster, variables);
    const filled = new Map(varying.map((manifest) => [manifest, substitute(manifest, values)]));
    const digest = digestOf([...filled.values()]);
    const manifests = byValues.get(digest) ?? rendering.manifests.map((each) => filled.get(each) ?? each);
    byValues.set(digest, manifests);
    return { digest, target: { rendering, values, manifests } };
  } catch (error) {
    return { digest: "", target: asProblem(error, "SubstitutionFailed") };
  }
}
