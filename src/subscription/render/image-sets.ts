import type { Loaded } from "../../manifest/manifest.ts";
import type { Recipe } from "./recipe.ts";

/** The step that sees all of a revision's ClusterImageSets together. */
export function curateImageSets(rendered: Omit<Loaded, "size">, _recipe: Recipe): Omit<Loaded, "size"> {
  return rendered;
}
