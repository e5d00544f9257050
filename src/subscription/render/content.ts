import { cached } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { withoutGenerated } from "../../apply/rules/generated-values.ts";
import type { Manifest } from "../../manifest/manifest.ts";

/** A file that has not changed keeps its objects, so a commit costs a hash only of those that it changed. */
const digests = new WeakMap<object, string>();

/** A hash that is equal for two lists of the same objects. */
export function contentOf(manifests: readonly Manifest[]): string {
  const each = ({ object }: Manifest): string => cached(digests, object, () => digestOf(withoutGenerated(object)));
  return cached(digests, manifests, () => digestOf(manifests.map(each).sort()));
}
