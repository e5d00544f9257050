import { cached } from "../../../api/collections.ts";
import { isEnding } from "../../../api/delivery.ts";
import { type ObjectRef, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { manifestsOf } from "../../../apply/works/work.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { findDamagedFile, findPossibleDamage, hasSuspects } from "../../render/damaged-files.ts";
import { Rendering } from "../../render/rendering.ts";
import type { RenderedRevision } from "../../source/tracker.ts";
import type { RenderTarget, Variants } from "../../source/variants.ts";
import type { BundleStore } from "../agent/bundle-store.ts";
import type { Sent } from "../cluster-state.ts";
import { withValues } from "./substitute.ts";

export interface DamageSources {
  readonly variants: Pick<Variants, "for">;
  readonly bundles: Pick<BundleStore, "read">;
  readonly substitutes: boolean;
  /** Undefined if there is none, or it cannot be rendered again. */
  lastGood(): Promise<RenderedRevision | undefined>;
  targets(): Promise<readonly RenderTarget[]>;
  sent(): Promise<ReadonlyMap<string, Sent>>;
}

/** Looks for a damaged file in the rendering for all clusters, and in each cluster's own. */
export async function findDamage(rendered: RenderedRevision, sources: DamageSources): Promise<Problem | undefined> {
  const compared = new Map<Rendering, Set<Rendering>>();
  let lastGood: Promise<RenderedRevision | undefined> | undefined;
  let lacksHistory = false;
  for (const target of [undefined, ...(rendered.rendering.isPartial ? await sources.targets() : [])]) {
    const renderingOf = async (revision: RenderedRevision | undefined): Promise<Rendering | Problem | undefined> =>
      revision && (target ? sources.variants.for(revision, target) : revision.rendering);
    const rendering = await renderingOf(rendered);
    if (!(rendering instanceof Rendering) || !hasSuspects(rendering)) continue;
    lastGood ??= sources.lastGood();
    const earlier = await renderingOf(await lastGood);
    lacksHistory ||= !(earlier instanceof Rendering);
    const seen = cached(compared, rendering, () => new Set());
    if (!(earlier instanceof Rendering) || seen.has(earlier)) continue;
    seen.add(earlier);
    const problem = findDamagedFile(rendering, earlier.manifests.map(declarationOf));
    if (problem) return problem;
  }
  return lacksHistory ? findDamageFromSent(rendered, sources) : undefined;
}

/** Without the last good revision, only what the clusters were sent shows what they would lose. */
async function findDamageFromSent(rendered: RenderedRevision, sources: DamageSources): Promise<Problem | undefined> {
  const sent = await sources.sent();
  for (const target of sent.size > 0 ? await sources.targets() : []) {
    const { works = [], delivery } = sent.get(target.name) ?? {};
    const rendering = await sources.variants.for(rendered, target);
    if (rendering instanceof Problem || !hasSuspects(rendering)) continue;

    const bundled = delivery && !isEnding(delivery) ? await sources.bundles.read(delivery) : [];
    const problem = bundled ? findDamagedFile(rendering, bundled.map(declarationOf)) : findPossibleDamage(rendering);
    if (problem) return problem;

    // Works name no files, and have the cluster's values filled in.
    const inWorks = manifestsOf(works).flatMap(({ ref, isOrphaned }) => (isOrphaned ? [] : [ref]));
    const filled = inWorks.length > 0 && (sources.substitutes ? filledFor(target, rendering) : rendering);
    const suspicion = filled && findPossibleDamage(filled, inWorks);
    if (suspicion) return suspicion;
  }
  return undefined;
}

function declarationOf({ object, origin }: Manifest): ObjectRef & { file: string } {
  return { ...refOf(object), file: origin.file };
}

/** Undefined for a cluster that lacks a value, which gets nothing of the revision. */
function filledFor(target: RenderTarget, rendering: Rendering): Rendering | undefined {
  try {
    return new Rendering({ ...rendering, manifests: withValues(rendering.manifests, target) });
  } catch (error) {
    if (error instanceof Problem) return undefined;
    throw error;
  }
}
