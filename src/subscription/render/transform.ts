import { annotations } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import type { Loaded, Manifest, Remark } from "../../manifest/manifest.ts";
import type { Recipe } from "./recipe.ts";

/** Applies a Subscription's settings to the objects of one file or build. */
export function transform(loaded: Loaded, { subscription }: Recipe): Loaded {
  const manifests: Manifest[] = [];
  const errors: Remark[] = [...loaded.errors];
  const warnings: Remark[] = [...loaded.warnings];
  for (const { object, origin } of loaded.manifests) {
    if (!object.metadata.name) {
      if (subscription)
        warnings.push({ origin, message: "metadata.name is missing, so the Subscription's name is used" });
      else errors.push({ origin, message: "metadata.name is missing; add it" });
    }
    manifests.push({ object: subscription ? inherit(object, subscription) : object, origin });
  }
  return { ...loaded, manifests, errors, warnings };
}

function inherit(object: KubeObject, subscription: NonNullable<Recipe["subscription"]>): KubeObject {
  const metadata = { ...object.metadata, name: object.metadata.name || subscription.name };
  const option = subscription.annotations[annotations.reconcileOption];
  if (option) metadata.annotations = { [annotations.reconcileOption]: option, ...metadata.annotations };
  return { ...object, metadata };
}
