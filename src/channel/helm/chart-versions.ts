import { Problem } from "../../api/problem.ts";
import { compileConstraint, Version } from "../../manifest/helm-version.ts";

/** Reads `spec.packageFilter.version` as Helm reads `--version`. */
export function compileChartRange(range: string): (version: Version) => boolean {
  try {
    return compileConstraint(range);
  } catch {
    const message = 'spec.packageFilter.version must be a version range such as "1.2.x" or ">=1.2, <2"';
    throw new Problem("InvalidSubscription", message);
  }
}

/**
 * The items in the order in which Helm would choose them for `range`: the one whose version is that very text, then
 * the highest. Versions that differ only after the `+` keep their order. With no range, every version is there.
 */
export function inHelmOrder<T>(items: readonly T[], versionOf: (item: T) => string, range?: string): T[] {
  const isInRange = range === undefined ? (): boolean => true : compileChartRange(range);
  const isExact = ({ original }: Version): number => Number(original === range);
  return items
    .flatMap((item) => {
      const version = Version.parse(versionOf(item));
      return version && isInRange(version) ? [{ item, version }] : [];
    })
    .sort((a, b) => isExact(b.version) - isExact(a.version) || b.version.compare(a.version))
    .map(({ item }) => item);
}
