import { RecentlyUsed } from "../../../api/collections.ts";
import { toJson } from "../../../api/json.ts";
import { asProblem, type Problem } from "../../../api/problem.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { anyCluster, type RenderSpec } from "../../render/render-spec.ts";
import type { Renderer } from "../../render/renderer.ts";
import type { Rendering } from "../../render/rendering.ts";
import type { RenderedRevision, Tracker } from "../../source/tracker.ts";

/** How many distinct inputs keep their files parsed from one revision to the next. */
const renderersKept = 64;

/** A revision is first rendered for no cluster in particular. This renders it again for each distinct override and version. */
export class Variants {
  readonly #tracker: Tracker;
  readonly #renderers = new RecentlyUsed<string, Renderer>(renderersKept, () => 1);
  readonly #known = new WeakMap<
    RenderedRevision,
    { renderings: Map<string, Rendering | Problem>; overrides: Map<string, string> }
  >();

  constructor(tracker: Tracker) {
    this.#tracker = tracker;
  }

  /** Throws if the revision cannot be read. What is wrong with its content for this cluster is returned. */
  async for(rendered: RenderedRevision, cluster: ManagedCluster, signal?: AbortSignal): Promise<Rendering | Problem> {
    const known = this.#known.get(rendered) ?? { renderings: new Map(), overrides: overridesIn(rendered.spec) };
    this.#known.set(rendered, known);
    const { name } = cluster.metadata;
    const overridesOf = (target: string): string | undefined =>
      known.overrides.get(target) ?? known.overrides.get(anyCluster);
    const kubeVersion = rendered.rendering.dependsOnCluster ? versionOf(cluster) : undefined;
    if (!kubeVersion && overridesOf(name) === overridesOf(anyCluster)) return rendered.rendering;

    const input = `${kubeVersion} ${overridesOf(name)}`;
    const rendering =
      known.renderings.get(input) ??
      (await this.#render(rendered, { ...rendered.spec, cluster: name, kubeVersion }, signal));
    known.renderings.set(input, rendering);
    return rendering;
  }

  async #render({ revision }: RenderedRevision, spec: RenderSpec, signal?: AbortSignal): Promise<Rendering | Problem> {
    const renderer = this.#renderers.get(toJson(spec)) ?? this.#tracker.rendererFor(spec);
    this.#renderers.set(toJson(spec), renderer);
    try {
      const rendering = await renderer.render(await this.#tracker.open(revision), signal);
      return rendering.problem ?? rendering;
    } catch (error) {
      const problem = asProblem(error, "FetchFailed");
      if (problem.reason === "FetchFailed") throw problem;
      return problem;
    }
  }
}

/** As text, by cluster. Only the first entry that names a cluster, or all of them, counts. */
function overridesIn({ subscription }: RenderSpec): Map<string, string> {
  const found = new Map<string, string>();
  for (const { clusterName, clusterOverrides } of subscription?.spec.overrides ?? [])
    if (!found.has(anyCluster) && !found.has(clusterName)) found.set(clusterName, toJson(clusterOverrides));
  return found;
}

/** The cluster itself reports this, and it goes on Helm's command line. */
function versionOf({ status }: ManagedCluster): string | undefined {
  return /^v?\d{1,4}\.\d{1,4}\.\d{1,4}/.exec(status?.version?.kubernetes ?? "")?.[0];
}
