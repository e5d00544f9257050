import semver, { type RangeOptions, type SemVer } from "semver";
import { Problem } from "../api/problem.ts";

/** Reads `1.2.3`, `v1.2.3` and `1.2`. */
function parseVersion(text: string): SemVer | undefined {
  return semver.parse(text.replace(/^(v?\d+\.\d+)(?=$|[-+])/, "$1.0")) ?? undefined;
}

/** Reads npm's ranges, with commas and `!=` as well. A bad one throws a Problem that names `field`. */
export function compileRange(text: string, field: string, options?: RangeOptions): (version: SemVer) => boolean {
  const exclusion = /!=\s*([^\s]+)/g;
  try {
    if (text.length > 256) throw new Error("too long");
    const alternatives = text.split("||").map((alternative) => {
      const terms = alternative.replaceAll(",", " ");
      const excluded = Array.from(
        terms.matchAll(exclusion),
        ([, version]) => new semver.Range(version as string, options),
      );
      return { range: new semver.Range(terms.replace(exclusion, ""), options), excluded };
    });
    return (version) =>
      alternatives.some(({ range, excluded }) => range.test(version) && !excluded.some((each) => each.test(version)));
  } catch {
    throw new Problem("InvalidSubscription", `${field} must be a version range such as "1.2.x" or ">=1.2, <2"`);
  }
}

/** The items whose version can be read, highest first. */
export function byVersion<T>(items: readonly T[], versionOf: (item: T) => string): { item: T; version: SemVer }[] {
  return items
    .flatMap((item) => {
      const version = parseVersion(versionOf(item));
      return version ? [{ item, version }] : [];
    })
    .sort((a, b) => b.version.compare(a.version) || b.version.compareBuild(a.version));
}
