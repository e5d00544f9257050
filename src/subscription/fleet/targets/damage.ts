import { cached } from "../../../api/collections.ts";
import { refOf } from "../../../api/object.ts";
import type { Problem } from "../../../api/problem.ts";
import { findDamagedFile, malformedFilesIn, suspectsIn } from "../../render/damaged-files.ts";
import { Rendering } from "../../render/rendering.ts";
import { isHookFolder } from "../../render/walk.ts";
import type { RenderedRevision } from "../../source/tracker.ts";
import type { RenderTarget, Variants } from "../../source/variants.ts";

export interface DamageReport {
  readonly problem?: Problem;
  /** Files that may be damaged, and that no earlier rendering could be compared with. */
  readonly unchecked: readonly string[];
}

/** Looks for a damaged file in the rendering for all clusters, and in those of `targets`. `before` gives the last good revision. */
export async function findDamage(
  variants: Pick<Variants, "for">,
  rendered: RenderedRevision,
  before: () => Promise<RenderedRevision | undefined>,
  targets: readonly RenderTarget[],
): Promise<DamageReport> {
  const compared = new Map<Rendering, Set<Rendering>>();
  const unchecked = new Set<Rendering>();
  let lastGood: Promise<RenderedRevision | undefined> | undefined;
  for (const target of [undefined, ...targets]) {
    const renderingOf = async (revision: RenderedRevision | undefined): Promise<Rendering | Problem | undefined> =>
      revision && (target ? variants.for(revision, target) : revision.rendering);
    const rendering = await renderingOf(rendered);
    if (!(rendering instanceof Rendering) || suspectsIn(rendering).every(isHookFolder)) continue;
    lastGood ??= before();
    // Only a rendering says which file declared an object.
    const earlier = await renderingOf(await lastGood);
    if (!(earlier instanceof Rendering)) {
      unchecked.add(rendering);
      continue;
    }
    const seen = cached(compared, rendering, () => new Set());
    if (seen.has(earlier)) continue;
    seen.add(earlier);
    const declared = earlier.manifests.map(({ object, origin }) => ({ ...refOf(object), file: origin.file }));
    const problem = findDamagedFile(rendering, declared);
    if (problem) return { problem, unchecked: [] };
  }
  return { unchecked: [...new Set([...unchecked].flatMap(malformedFilesIn))] };
}
