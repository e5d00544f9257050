import { RecentlyUsed } from "../../api/collections.ts";
import { digestOf, toJson } from "../../api/json.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { anyCluster, type RenderSpec } from "../render/render-spec.ts";
import type { Renderer } from "../render/renderer.ts";
import type { Rendering } from "../render/rendering.ts";
import type { RenderedRevision, Tracker } from "./tracker.ts";

/** How many distinct inputs keep their files parsed from one revision to the next. */
const renderersKept = 64;

/** What a rendering may depend on of a managed cluster. */
export interface RenderTarget {
  readonly name: string;
  readonly kubeVersion: string | undefined;
  /** Absent unless the cluster's agent reports them. */
  readonly kinds?: {
    readonly digest: string;
    readonly apiVersions: readonly string[];
    readonly unreadable?: readonly string[];
  };
}

/** A revision is first rendered for no cluster in particular. This renders it again for each distinct input. */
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
  async for(rendered: RenderedRevision, target: RenderTarget, signal?: AbortSignal): Promise<Rendering | Problem> {
    const known = this.#known.get(rendered) ?? { renderings: new Map(), overrides: overridesIn(rendered.spec) };
    this.#known.set(rendered, known);
    const overridesOf = (name: string): string | undefined =>
      known.overrides.get(name) ?? known.overrides.get(anyCluster);
    const { dependsOnCluster, isPartial } = rendered.rendering;
    const capabilities =
      dependsOnCluster && (target.kubeVersion || isPartial) && `${target.kubeVersion} ${target.kinds?.digest}`;
    if (!capabilities && overridesOf(target.name) === overridesOf(anyCluster)) return rendered.rendering;

    const input = `${capabilities} ${overridesOf(target.name)}`;
    const rendering = known.renderings.get(input) ?? (await this.#render(rendered, target, signal));
    known.renderings.set(input, rendering);
    return rendering;
  }

  /** The revision's renderings so far, for whichever clusters have been asked about. */
  known(rendered: RenderedRevision): Rendering[] {
    const renderings = [...(this.#known.get(rendered)?.renderings.values() ?? [])];
    return renderings.flatMap((each) => (each instanceof Problem ? [] : [each]));
  }

  /** The objects that hold generated values, with new values that no other cluster gets. */
  async regenerate(rendered: RenderedRevision, target: RenderTarget, signal?: AbortSignal): Promise<Manifest[]> {
    const renderer = this.#tracker.rendererFor(specFor(rendered, target));
    return renderer.regenerate(await this.#tracker.open(rendered.revision), signal);
  }

  async #render(rendered: RenderedRevision, target: RenderTarget, signal?: AbortSignal): Promise<Rendering | Problem> {
    const spec = specFor(rendered, target);
    const renderer = this.#renderers.get(digestOf(spec)) ?? this.#tracker.rendererFor(spec);
    this.#renderers.set(digestOf(spec), renderer);
    try {
      const rendering = await renderer.render(await this.#tracker.open(rendered.revision), signal);
      return rendering.problem ?? rendering;
    } catch (error) {
      const problem = asProblem(error, "FetchFailed");
      if (problem.reason === "FetchFailed") throw problem;
      return problem;
    }
  }
}

function specFor({ spec, rendering }: RenderedRevision, { name, kubeVersion, kinds }: RenderTarget): RenderSpec {
  return {
    ...spec,
    cluster: name,
    ...(rendering.dependsOnCluster && {
      kubeVersion,
      apiVersions: kinds?.apiVersions,
      unreadableApis: kinds?.unreadable,
    }),
  };
}

/** As text, by cluster. Only the first entry that names a cluster, or all of them, counts. */
function overridesIn({ subscription }: RenderSpec): Map<string, string> {
  const found = new Map<string, string>();
  for (const { clusterName, clusterOverrides } of subscription?.spec.overrides ?? [])
    if (!found.has(anyCluster) && !found.has(clusterName)) found.set(clusterName, toJson(clusterOverrides));
  return found;
}
