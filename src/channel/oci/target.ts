import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import { plainDigest } from "../helm/chart-index.ts";
import { compileChartRange, inHelmOrder } from "../helm/chart-versions.ts";
import type { Selector } from "../source.ts";
import { byVersion, compileRange } from "../version-range.ts";
import { isDigest, isRepositoryName, isTag, tagOfVersion, versionOfTag } from "./address.ts";

/** What a Subscription follows in a registry: a fixed tag or digest, or else the tag that `choose` picks. */
export interface OciTarget {
  /** The repository under the Channel's path, which must then hold a chart. */
  readonly chart?: string;
  readonly reference?: string;
  choose?(tags: readonly string[]): string | undefined;
  /** For when the registry has no such thing. */
  notFound(tags: readonly string[]): Problem;
}

/** Tags such as `1.2` or a build's number are not releases. */
const isRelease = (tag: string): boolean => /^v?\d+\.\d+\.\d+([-+_]|$)/.test(tag) && isTag(tagOfVersion(tag));

/** Throws a Problem for a selector that no registry could answer. */
export function chartTarget({ charts = {} }: Selector): OciTarget {
  const { name: chart, version = "*", digest, keywords } = charts;
  if (!chart || !isRepositoryName(chart) || chart.includes("/"))
    throw invalid("spec.name must be a chart's name, in lower case, since an OCI registry cannot list its charts");
  if (keywords) throw invalid("an OCI registry lists no keywords; remove spec.packageFilter.labelSelector");
  const notFound = (tags: readonly string[]): Problem =>
    absent(`no version of ${chart} matches spec.packageFilter`, tags.map(versionOfTag));
  if (digest) return { chart, notFound, reference: checkedDigest(digest, "spec.packageFilter.annotations.digest") };
  if (isRelease(version)) return { chart, notFound, reference: tagOfVersion(version) };
  compileChartRange(version);
  const choose = (tags: readonly string[]): string | undefined =>
    inHelmOrder(tags.filter(isRelease), versionOfTag, version)[0];
  return { chart, notFound, choose };
}

/** Throws a Problem for a selector that no registry could answer. */
export function artifactTarget({ artifact = {}, ref, ...git }: Selector): OciTarget {
  if (ref) return targetOfRef(ref);
  const { digest, tag, semver } = Object.values(artifact).some(Boolean) ? artifact : { ...git, digest: undefined };
  if (digest) return fixed(checkedDigest(digest, `the annotation ${annotations.ociDigest}`), annotations.ociDigest);
  if (tag && !isTag(tag)) throw invalid(`the annotation ${annotations.ociTag} must be a tag, such as v1.2.0`);
  if (tag || !semver) return fixed(tag ?? "latest", annotations.ociTag);
  return highestIn(semver, `the annotation ${annotations.ociSemver}`);
}

/** As on a command line: a digest, a tag or a range. Charts have no `latest`, so without it the highest version counts. */
export function targetOfRef(ref: string | undefined): OciTarget {
  if (!ref) {
    const highest = highestIn("*", "--ref").choose;
    const { notFound } = fixed("latest", "--ref");
    return { choose: (tags) => (tags.includes("latest") ? "latest" : highest?.(tags)), notFound };
  }
  const reference = tagOfVersion(ref);
  const isFixed = isDigest(ref) || (isTag(reference) && !/^v?\d+(\.\d+)?\.x$/.test(ref));
  return isFixed ? fixed(reference, "--ref") : highestIn(ref, "--ref, if it is no tag or digest,");
}

function fixed(reference: string, setting: string): OciTarget {
  return { reference, notFound: (tags) => absent(`there is no "${reference}"; push it, or set ${setting}`, tags) };
}

function highestIn(range: string, field: string): OciTarget {
  const isWanted = compileRange(range, field);
  return {
    choose: (tags) => byVersion(tags.filter(isRelease), versionOfTag).find(({ version }) => isWanted(version))?.item,
    notFound: (tags) => absent(`no tag is in the range "${range}"; push one, or change the range`, tags),
  };
}

function checkedDigest(stated: string, field: string): string {
  const digest = `sha256:${plainDigest(stated)}`;
  if (isDigest(digest)) return digest;
  throw invalid(`${field} must be the whole digest that the push printed: sha256: and 64 digits`);
}

function absent(what: string, tags: readonly string[]): Problem {
  const versions = byVersion(tags, (tag) => tag).map(({ item }) => item);
  const known = firstFew([...new Set([...versions, ...tags])], 5, ", ");
  return new Problem("RevisionNotFound", `${what}; the repository has ${known || "no tags"}`);
}

function invalid(message: string): Problem {
  return new Problem("InvalidSubscription", message);
}
