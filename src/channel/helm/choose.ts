import { Problem } from "../../api/problem.ts";
import { compileSelector } from "../../api/selector.ts";
import { firstFew } from "../../api/text.ts";
import type { ChartFilter } from "../source.ts";
import { type ChartIndex, type ChartVersion, plainDigest } from "./chart-index.ts";
import { inHelmOrder } from "./chart-versions.ts";
import { helmLimits } from "./limits.ts";

const versionOf = ({ version }: ChartVersion): string => version;

/** The version of each chart that Helm would choose. To match nothing is an error, for it would uninstall everything. */
export function chooseVersions(index: ChartIndex, filter: ChartFilter): ChartVersion[] {
  const hasKeywords = compileSelector(filter.keywords ?? {}, "spec.packageFilter.labelSelector");
  const digest = filter.digest && plainDigest(filter.digest);
  // A digest alone may name a pre-release.
  const range = filter.version || (digest ? undefined : "*");
  const chosen: ChartVersion[] = [];
  for (const name of filter.name ? [filter.name] : index.names) {
    const highest = inHelmOrder(index.versions(name), versionOf, range).find(
      (item) =>
        (digest ? item.digest === digest : true) &&
        hasKeywords(Object.fromEntries(item.keywords.map((keyword) => [keyword, "true"]))),
    );
    if (highest && chosen.push(highest) > helmLimits.charts) {
      const remedy = "set spec.name or spec.packageFilter";
      throw new Problem("LimitExceeded", `more than ${helmLimits.charts} charts match; ${remedy}`);
    }
  }
  if (chosen.length === 0) throw new Problem("RevisionNotFound", whyNone(index, filter.name));
  return chosen;
}

function whyNone(index: ChartIndex, name: string | undefined): string {
  if (index.names.length === 0) return "the repository has no charts";
  const charts = firstFew(index.names, 5, ", ");
  if (!name) return `no chart matches spec.packageFilter; the repository has ${charts}`;
  const versions = inHelmOrder(index.versions(name), versionOf).map(versionOf);
  if (versions.length === 0) return `the repository has no chart "${name}"; set spec.name to one of ${charts}`;
  return `no version of ${name} matches spec.packageFilter; the repository has ${firstFew(versions, 5, ", ")}`;
}

/** One chart of a revision: `name:version@digest`, with enough of the digest to tell two archives apart. */
export function pinOf({ name, version, digest }: ChartVersion): string {
  return `${name}:${version}${digest ? `@${digest.slice(0, 16)}` : ""}`;
}

export function revisionOf(releases: readonly ChartVersion[]): string {
  return releases.map(pinOf).join(",");
}

export function pinsIn(revision: string): { pin: string; name: string; digest: string }[] {
  return revision.split(",").map((pin) => ({ pin, name: pin.split(":")[0] ?? "", digest: pin.split("@")[1] ?? "" }));
}
