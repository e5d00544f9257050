import { cached, differenceOf } from "../../api/collections.ts";
import { digestOf } from "../../api/json.ts";
import { withoutGenerated } from "../../apply/rules/generated-values.ts";
import type { Manifest } from "../../manifest/manifest.ts";

/** A file that has not changed keeps its objects, so a commit costs a hash only of those that it changed. */
const digests = new WeakMap<object, string>();
const sortedDigests = new WeakMap<readonly Manifest[], readonly string[]>();

/** With more, sorting anew is as fast. */
const mostChanges = 200;

function digestOfManifest({ object }: Manifest): string {
  return cached(digests, object, () => digestOf(withoutGenerated(object)));
}

/** A hash that is equal for two lists of the same objects. */
export function contentOf(manifests: readonly Manifest[]): string {
  return cached(digests, manifests, () =>
    digestOf(cached(sortedDigests, manifests, () => manifests.map(digestOfManifest).sort())),
  );
}

/** Lets `contentOf(after)` start from what it sorted for `before`. */
export function carryContent(before: readonly Manifest[], after: readonly Manifest[]): void {
  const sorted = sortedDigests.get(before)?.slice();
  if (!sorted) return;
  const { removed, added } = differenceOf(before, after);
  if (removed.length + added.length > mostChanges) return;
  for (const digest of removed.map(digestOfManifest)) sorted.splice(placeIn(sorted, digest), 1);
  for (const digest of added.map(digestOfManifest)) sorted.splice(placeIn(sorted, digest), 0, digest);
  sortedDigests.set(after, sorted);
}

/** The index of the first digest that is not less than this one. */
function placeIn(sorted: readonly string[], digest: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as string) < digest) low = middle + 1;
    else high = middle;
  }
  return low;
}
