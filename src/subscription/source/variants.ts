import { cached, RecentlyUsed } from "../../api/collections.ts";
import type { ClusterValues } from "../../api/delivery.ts";
import { digestOf, toJson } from "../../api/json.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { anyCluster, type RenderSpec } from "../render/render-spec.ts";
import type { Renderer } from "../render/renderer.ts";
import { Rendering } from "../render/rendering.ts";
import { ClusterReader, valueOfVariable } from "../render/settings/cluster-references.ts";
import type { RenderedRevision, Tracker } from "./tracker.ts";

/** How many distinct inputs keep their builds and parsed files from one revision to the next. */
const renderersKept = 1024;

/** What a rendering may depend on of a managed cluster. */
export interface RenderTarget extends ClusterValues {
  readonly kubeVersion: string | undefined;
  /** Absent unless the cluster's agent reports them. */
  readonly kinds?: {
    readonly digest: string;
    readonly apiVersions: readonly string[];
    readonly unreadable?: readonly string[];
  };
}

/** What one render turned out to ask of its cluster. Another cluster with the same answers gets the same result. */
interface Questions {
  readonly variables: readonly string[];
  readonly capabilities: boolean;
}

interface Variant {
  readonly input: string;
  readonly result: Rendering | Problem;
  readonly clusters: Set<string>;
}

interface Known {
  readonly overrides: ReadonlyMap<string, string>;
  readonly questions: Map<string, Questions>;
  readonly byInput: Map<string, Variant>;
  readonly byCluster: Map<string, Variant>;
  merged?: Rendering;
}

/** A revision is first rendered for no cluster in particular. This renders it again for each distinct input. */
export class Variants {
  readonly #tracker: Tracker;
  /** By the cluster that was the first with its input. */
  readonly #renderers = new RecentlyUsed<string, { key: string; renderer: Renderer }>(renderersKept, () => 1);
  readonly #known = new WeakMap<RenderedRevision, Known>();

  constructor(tracker: Tracker) {
    this.#tracker = tracker;
  }

  /** Throws if the revision cannot be read. What is wrong with its content for this cluster is returned. */
  async for(rendered: RenderedRevision, target: RenderTarget, signal?: AbortSignal): Promise<Rendering | Problem> {
    const known = cached(this.#known, rendered, ({ spec }) => ({
      overrides: overridesIn(spec),
      questions: new Map(),
      byInput: new Map(),
      byCluster: new Map(),
    }));
    const overridesOf = (name: string): string | undefined =>
      known.overrides.get(name) ?? known.overrides.get(anyCluster);
    const { dependsOnCluster, isPartial } = rendered.rendering;
    const varies = isPartial || (dependsOnCluster && target.kubeVersion);
    if (!varies && overridesOf(target.name) === overridesOf(anyCluster)) return rendered.rendering;

    const inputFor = ({ variables, capabilities }: Questions): string =>
      toJson([
        overridesOf(target.name),
        capabilities && [target.kubeVersion, target.kinds?.digest],
        variables.map((variable) => [variable, valueOfVariable(target, variable)]),
      ]);
    let variant = [...known.questions.values()].map((each) => known.byInput.get(inputFor(each))).find(Boolean);
    if (!variant) {
      const { result, questions } = await this.#render(rendered, target, signal);
      known.questions.set(toJson(questions), questions);
      variant = cached(known.byInput, inputFor(questions), (input) => ({ input, result, clusters: new Set<string>() }));
    }
    assign(known, target.name, variant);
    return variant.result;
  }

  /** The revision's renderings so far, for whichever clusters have been asked about. */
  known(rendered: RenderedRevision): Rendering[] {
    const variants = [...(this.#known.get(rendered)?.byInput.values() ?? [])];
    return variants.flatMap(({ result }) => (result instanceof Problem ? [] : [result]));
  }

  /** What `for` last gave a cluster, unless that was the rendering for all. */
  knownFor(rendered: RenderedRevision, cluster: string): Rendering | Problem | undefined {
    return this.#known.get(rendered)?.byCluster.get(cluster)?.result;
  }

  /** For reports: every object and remark that some cluster gets. */
  merged(rendered: RenderedRevision): Rendering {
    const known = this.#known.get(rendered);
    if (!known || !rendered.rendering.isPartial) return rendered.rendering;
    known.merged ??= Rendering.merge([rendered.rendering, ...this.known(rendered)]);
    return known.merged;
  }

  /** The objects that hold generated values, with new values that no other cluster gets. */
  async regenerate(rendered: RenderedRevision, target: RenderTarget, signal?: AbortSignal): Promise<Manifest[]> {
    const renderer = this.#tracker.rendererFor(specFor(rendered, target));
    return renderer.regenerate(await this.#tracker.open(rendered.revision), signal, new ClusterReader(target));
  }

  async #render(
    rendered: RenderedRevision,
    target: RenderTarget,
    signal?: AbortSignal,
  ): Promise<{ result: Rendering | Problem; questions: Questions }> {
    const key = digestOf([rendered.spec, target.kubeVersion, target.kinds?.digest]);
    const kept = this.#renderers.get(target.name);
    const renderer = kept?.key === key ? kept.renderer : this.#tracker.rendererFor(specFor(rendered, target));
    this.#renderers.set(target.name, { key, renderer });
    const reader = new ClusterReader(target);
    const questionsOf = (capabilities: boolean): Questions => ({ variables: [...reader.asked].sort(), capabilities });
    try {
      const rendering = await renderer.render(await this.#tracker.open(rendered.revision), signal, reader);
      return { result: rendering.problem ?? rendering, questions: questionsOf(rendering.dependsOnCluster) };
    } catch (error) {
      const problem = asProblem(error, "FetchFailed");
      if (problem.reason === "FetchFailed") throw problem;
      return { result: problem, questions: questionsOf(true) };
    }
  }
}

/** A variant that no cluster has any more is dropped, so that a cluster cannot fill the hub's memory by its claims. */
function assign(known: Known, cluster: string, variant: Variant): void {
  const before = known.byCluster.get(cluster);
  if (before === variant) return;
  before?.clusters.delete(cluster);
  if (before?.clusters.size === 0) known.byInput.delete(before.input);
  variant.clusters.add(cluster);
  known.byCluster.set(cluster, variant);
  known.merged = undefined;
}

function specFor({ spec }: RenderedRevision, { name, kubeVersion, kinds }: RenderTarget): RenderSpec {
  return { ...spec, cluster: name, kubeVersion, apiVersions: kinds?.apiVersions, unreadableApis: kinds?.unreadable };
}

/** As text, by cluster. Only the first entry that names a cluster, or all of them, counts. */
function overridesIn({ subscription }: RenderSpec): Map<string, string> {
  const found = new Map<string, string>();
  for (const { clusterName, clusterOverrides } of subscription?.spec.overrides ?? [])
    if (!found.has(anyCluster) && !found.has(clusterName)) found.set(clusterName, toJson(clusterOverrides));
  return found;
}
