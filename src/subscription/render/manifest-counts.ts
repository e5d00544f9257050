import { differenceOf } from "../../api/collections.ts";
import { refKey, refOf } from "../../api/object.ts";
import { argoPrefix } from "../../manifest/argo-cd.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { isImageSet } from "../image-sets/release.ts";

/**
 * Counts the manifests that call for a pass over the whole revision. It looks only at those that differ from the last
 * revision's, so that most commits need no such pass.
 */
export class ManifestCounts {
  /** Declarations of an object beyond its first. */
  repeats = 0;
  imageSets = 0;
  withArgoAnnotations = 0;
  readonly #declarations = new Map<string, number>();
  #manifests: readonly Manifest[] = [];

  update(manifests: readonly Manifest[]): this {
    const { removed, added } = differenceOf(this.#manifests, manifests);
    for (const manifest of removed) this.#count(manifest, -1);
    for (const manifest of added) this.#count(manifest, 1);
    this.#manifests = manifests;
    this.repeats = manifests.length - this.#declarations.size;
    return this;
  }

  #count({ object }: Manifest, step: 1 | -1): void {
    const ref = refOf(object);
    const key = refKey(ref);
    const declarations = (this.#declarations.get(key) ?? 0) + step;
    if (declarations > 0) this.#declarations.set(key, declarations);
    else this.#declarations.delete(key);
    if (isImageSet(ref)) this.imageSets += step;
    if (Object.keys(object.metadata.annotations ?? {}).some((each) => each.startsWith(argoPrefix)))
      this.withArgoAnnotations += step;
  }
}
