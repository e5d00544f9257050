import { groupBy } from "../../api/collections.ts";
import { describeRef, refKey, refOf } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { describeOrigin, type Manifest, type Remark } from "../../manifest/manifest.ts";
import type { Transform } from "./transform.ts";

/** Mistakes that show only when all of a revision's files and builds are seen together. */

/** A mistyped name would leave out every chart, and so prune its objects. */
export function findUnknownName(
  { subscription }: Transform,
  charts: string[],
  manifests: readonly Manifest[],
): Remark[] {
  const { name, packageFilter } = subscription?.spec ?? {};
  if (!name || charts.length === 0 || charts.includes(name)) return [];
  // With a filter, the name may choose a plain object instead.
  if (packageFilter && manifests.some(({ object }) => object.metadata.name === name)) return [];
  const message = `no chart is named "${name}"; remove the field, or name one of these: ${firstFew(charts)}`;
  return [{ origin: { file: "spec.name" }, message }];
}

export function findIdleOverrides({ packages }: Transform, found: ReadonlySet<string>): Remark[] {
  return packages
    .filter(({ name }) => !found.has(name))
    .map(({ field, name }) => ({
      origin: { file: field },
      message: `no object, chart or kustomization is named "${name}"; correct packageName`,
    }));
}

export function findRepeats(manifests: readonly Manifest[]): Remark[] {
  const firsts = new Map<string, Manifest>();
  const repeats: Remark[] = [];
  const sameNamed = [...groupBy(manifests, ({ object }) => object.metadata.name).values()].filter(
    ({ length }) => length > 1,
  );
  for (const manifest of sameNamed.flat()) {
    const ref = refOf(manifest.object);
    const first = firsts.get(refKey(ref));
    if (!first) firsts.set(refKey(ref), manifest);
    else if (first.origin.chart?.only !== "install" || manifest.origin.chart?.only !== "upgrade")
      repeats.push({
        origin: manifest.origin,
        message: `${describeRef(ref)} is also declared in ${describeOrigin(first.origin)}; remove one`,
      });
  }
  return repeats;
}
