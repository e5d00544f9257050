import { toJson } from "../../api/json.ts";
import type { Commit } from "../../api/subscription.ts";
import type { RenderSpec } from "../render/render-spec.ts";
import type { Rendering } from "../render/rendering.ts";

/** One revision, rendered. */
export interface RenderedRevision {
  readonly revision: string;
  /** Present for a commit that was just read. */
  readonly commit?: Pick<Commit, "subject" | "author"> & { readonly parents: readonly string[] };
  readonly spec: RenderSpec;
  readonly rendering: Rendering;
  /** The revision and the spec as JSON. The inventory stores it, to render the same again after a restart. */
  readonly source: string;
}

/** The key `recipe` is stored and hashed, so it cannot be renamed. */
export function sourceOf(revision: string, spec: RenderSpec): string {
  return toJson({ revision, recipe: spec });
}

export function parseSource(source: string): Pick<RenderedRevision, "revision" | "spec"> {
  const { revision, recipe } = JSON.parse(source) as { revision: string; recipe: RenderSpec };
  return { revision, spec: recipe };
}

/** The same spec at another revision. */
export function sourceAt(source: string, revision: string): string {
  return sourceOf(revision, parseSource(source).spec);
}

export function revisionInSource(source: string | undefined): string | undefined {
  return source && parseSource(source).revision;
}
