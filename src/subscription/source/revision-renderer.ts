import { isDeepStrictEqual } from "node:util";
import { toJson } from "../../api/json.ts";
import type { Feed } from "../../channel/poller.ts";
import type { RenderEnvironment } from "../render/environment.ts";
import type { RenderSpec } from "../render/render-spec.ts";
import { Renderer } from "../render/renderer.ts";
import { RenderOrder } from "./render-order.ts";
import { parseSource, type RenderedRevision, sourceOf } from "./rendered-revision.ts";
import type { WatchedObjects } from "./watched-objects.ts";

/** Renders one Subscription's revisions. It keeps the Renderer of the newest spec, and with it the unchanged files. */
export class RevisionRenderer {
  readonly #environment: RenderEnvironment;
  readonly #objects: WatchedObjects;
  readonly #held: () => (RenderedRevision | undefined)[];
  /** The generation of `objects` that each was rendered with. */
  readonly #generations = new WeakMap<RenderedRevision, number>();
  readonly #order = new RenderOrder();
  #newest: { spec: string; renderer: Renderer } | undefined;

  /** `held` gives the revisions that its owner still has, which need not be rendered again. */
  constructor(environment: RenderEnvironment, objects: WatchedObjects, held: () => (RenderedRevision | undefined)[]) {
    this.#environment = environment;
    this.#objects = objects;
    this.#held = held;
  }

  rendererFor(spec: RenderSpec): Renderer {
    return new Renderer(spec, { ...this.#environment, namespace: this.#objects });
  }

  async render(feed: Feed, revision: string, spec: RenderSpec, signal?: AbortSignal): Promise<RenderedRevision> {
    const source = sourceOf(revision, spec);
    const { generation } = this.#objects;
    const known = this.#held().find(
      (rendered) => rendered?.source === source && this.#generations.get(rendered) === generation,
    );
    if (known && !known.rendering.dependsOnCluster) return known;
    if (this.#newest?.spec !== toJson(spec)) this.#newest = { spec: toJson(spec), renderer: this.rendererFor(spec) };
    const { renderer } = this.#newest;
    const snapshot = await feed.open(revision);
    if (signal) await this.#order.turnFor(snapshot, spec.path);
    const rendering = await renderer.render(snapshot, signal);
    // To those who sync, another RenderedRevision means that there is work to do.
    if (known && isDeepStrictEqual({ ...known.rendering }, { ...rendering })) return known;
    const read = snapshot.commit;
    const commit = read && { subject: read.subject, author: read.author, parents: read.parents };
    const rendered = { revision, commit, spec, source, rendering };
    this.#generations.set(rendered, generation);
    return rendered;
  }

  /** Renders an earlier revision again from its `source`. Undefined if no feed can give it at present. */
  async restore(feeds: readonly Feed[], source: string): Promise<RenderedRevision | undefined> {
    for (const feed of feeds) {
      try {
        const { revision, spec } = parseSource(source);
        const rendering = await this.rendererFor(spec).render(await feed.open(revision));
        if (!rendering.problem) return { revision, spec, rendering, source };
      } catch {
        // The other Channel may have it.
      }
    }
    return undefined;
  }
}
