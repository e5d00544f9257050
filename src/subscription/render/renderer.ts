import { describeRef, refKey, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { pacer } from "../../kube/concurrency.ts";
import { inMebibytes, limits } from "../../manifest/limits.ts";
import { loadManifests, tooLarge } from "../../manifest/load.ts";
import { describeOrigin, type Loaded, type Manifest, type Remark, unreadable } from "../../manifest/manifest.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { RenderEnvironment } from "./environment.ts";
import { curateImageSets } from "./image-sets.ts";
import type { Recipe } from "./recipe.ts";
import { Rendering } from "./rendering.ts";
import { transform } from "./transform.ts";
import { type Unit, walk } from "./walk.ts";

/** Turns revisions into objects under one recipe. It remembers the last one's files, so only those that changed are read. */
export class Renderer {
  readonly #recipe: Recipe;
  readonly environment: RenderEnvironment;
  #remembered = new Map<string, { id: string; loaded: Loaded }>();

  constructor(recipe: Recipe, environment: RenderEnvironment) {
    this.environment = environment;
    this.#recipe = recipe;
  }

  /** Bad content is reported in the rendering. A missing path, a limit or a failed read throws a Problem. */
  async render(tree: FileTree, signal?: AbortSignal): Promise<Rendering> {
    const { units, errors, skipped } = await walk(tree, this.#recipe.path);
    const manifests: Manifest[] = [];
    const warnings: Remark[] = [];
    const remembered = new Map<string, { id: string; loaded: Loaded }>();
    const pace = pacer();
    let size = 0;

    for (const unit of units) {
      let result = this.#remembered.get(unit.path);
      if (result?.id !== unit.entry.id) {
        result = { id: unit.entry.id, loaded: transform(await this.#load(tree, unit), this.#recipe) };
        await pace();
        signal?.throwIfAborted();
      }
      remembered.set(unit.path, result);
      const { loaded } = result;
      for (const manifest of loaded.manifests) manifests.push(manifest);
      for (const error of loaded.errors) errors.push(error);
      for (const warning of loaded.warnings) warnings.push(warning);
      for (const remark of loaded.skipped) skipped.push(remark);
      size += loaded.size;
      checkTotals(unit, manifests.length, size);
    }
    this.#remembered = remembered;
    return new Rendering(
      curateImageSets({ manifests, errors: [...errors, ...findRepeats(manifests)], warnings, skipped }, this.#recipe),
    );
  }

  async #load(tree: FileTree, { type, path, entry }: Unit): Promise<Loaded> {
    if (type !== "file")
      return unreadable({ file: path || "." }, `a ${type} cannot be built; commit its output instead`);
    const bytes = await tree.read(entry, limits.fileBytes);
    return bytes ? loadManifests(bytes, path) : tooLarge(path);
  }
}

function checkTotals({ path }: Unit, objects: number, size: number): void {
  const excess =
    (objects > limits.objects && `${limits.objects} objects`) ||
    (size > limits.totalBytes && inMebibytes(limits.totalBytes));
  if (excess)
    throw new Problem(
      "LimitExceeded",
      `${path}: the manifests come to more than ${excess}; divide them among Subscriptions`,
    );
}

function findRepeats(manifests: readonly Manifest[]): Remark[] {
  const firsts = new Map<string, Manifest>();
  const repeats: Remark[] = [];
  for (const manifest of manifests) {
    const ref = refOf(manifest.object);
    const first = firsts.get(refKey(ref));
    if (!first) firsts.set(refKey(ref), manifest);
    else
      repeats.push({
        origin: manifest.origin,
        message: `${describeRef(ref)} is also declared in ${describeOrigin(first.origin)}; remove one`,
      });
  }
  return repeats;
}
