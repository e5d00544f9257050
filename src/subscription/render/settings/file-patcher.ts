import { annotations } from "../../../api/keys.ts";
import type { Loaded, Manifest, Remark } from "../../../manifest/manifest.ts";
import { BuildError } from "../builder/error.ts";
import type { Patches, StatedPatch } from "./patches.ts";

/** Patches the objects of plain files, all in one run of kustomize, and each only once. A build patches its own. */
export class FilePatcher {
  readonly #patches: readonly StatedPatch[];
  readonly #known = new WeakMap<Manifest, { after: readonly Manifest[]; used: readonly number[] }>();

  constructor({ list }: Patches) {
    this.#patches = list;
  }

  /** `usedByBuilds` is absent if a build is yet to come, so that no patch can be called idle. */
  async patch(
    all: readonly Manifest[],
    ofFiles: readonly Manifest[],
    usedByBuilds: readonly number[] | undefined,
    signal: AbortSignal | undefined,
  ): Promise<Pick<Loaded, "manifests" | "errors" | "warnings">> {
    try {
      const unknown = ofFiles.filter((each) => !this.#known.has(each));
      await this.#learn(unknown, signal);
    } catch (error) {
      if (!(error instanceof BuildError)) throw error;
      return { manifests: all, errors: [{ origin: error.origin, message: error.message }], warnings: [] };
    }
    const used = new Set([...(usedByBuilds ?? []), ...ofFiles.flatMap((each) => this.#known.get(each)?.used ?? [])]);
    const idle = usedByBuilds ? this.#patches.filter((_, index) => !used.has(index)) : [];
    return {
      manifests: all.flatMap((each) => this.#known.get(each)?.after ?? each),
      errors: idle.filter(({ isRequired }) => isRequired).map(idleRemark),
      warnings: idle.filter(({ isRequired }) => !isRequired).map(idleRemark),
    };
  }

  async #learn(manifests: readonly Manifest[], signal: AbortSignal | undefined): Promise<void> {
    const { patchManifests } = await import("../kustomize/patch.ts");
    const { results } = await patchManifests(manifests, this.#patches, signal);
    for (const manifest of manifests) {
      const after = results.get(manifest);
      const forms = after ? [manifest, ...after] : [];
      const used = this.#patches.flatMap(({ mayMatch }, index) =>
        forms.some(({ object }) => mayMatch(object)) ? [index] : [],
      );
      this.#known.set(manifest, { after: after ?? [manifest], used });
    }
  }
}

function idleRemark({ source, isRequired }: StatedPatch): Remark {
  const remedy = isRequired ? "correct its apiVersion, kind and name" : "correct its target";
  const message = `this patch matches no object; ${remedy}, or take it out of ${annotations.patches}`;
  return { origin: { file: source }, message };
}
