import { createHash } from "node:crypto";
import semver from "semver";
import type { OpenShiftRelease } from "../../api/upgrade/cluster-version.ts";

/** The simulated update graph, oldest first. Its images exist nowhere. */

export const firstVersion = "4.9.21";
const recommended = [
  ["4.9.21", "4.9.22", "4.9.24", "4.10.8", "4.10.20", "4.11.5", "4.11.9", "4.12.3", "4.12.7"],
  ["4.13.9", "4.14.9", "4.15.9", "4.16.9", "4.17.9", "4.18.9"],
  ["4.19.8", "4.19.9", "4.19.10", "4.19.11", "4.20.0", "4.20.1", "4.20.2", "4.20.3", "4.21.0"],
].flatMap((versions) => versions.map(nodeOf));
const notRecommended = ["4.9.23", "4.10.3"].map(nodeOf);

interface Node {
  readonly version: semver.SemVer;
  readonly release: OpenShiftRelease;
}

function nodeOf(version: string): Node {
  return { version: new semver.SemVer(version), release: releaseOf(version) };
}

export function releaseOf(version: string): OpenShiftRelease {
  const { major, minor } = new semver.SemVer(version);
  const channels = [minor, minor + 1, minor + 2].flatMap((each) =>
    ["stable", "fast", "candidate", ...(each % 2 === 0 ? ["eus"] : [])].map((name) => `${name}-${major}.${each}`),
  );
  const digest = createHash("sha256").update(version).digest("hex");
  return { version, image: `simulated.invalid/ocp-release@sha256:${digest}`, channels };
}

/** The same release for every architecture at once. */
export function multiOf(release: OpenShiftRelease): OpenShiftRelease {
  const digest = createHash("sha256").update(`${release.version}-multi`).digest("hex");
  return { ...release, image: `simulated.invalid/ocp-release@sha256:${digest}`, architecture: "Multi" };
}

export function isMulti(image: string): boolean {
  return image.endsWith("-multi") || byDigest.get(digestIn(image))?.architecture === "Multi";
}

/** A mirror's copy of an image has the same digest. */
const digestIn = (image: string): string => image.replace(/.*@/, "");
const byDigest = new Map(
  [...recommended, ...notRecommended]
    .flatMap(({ release }) => [release, multiOf(release)])
    .map((release) => [digestIn(release.image), release]),
);

/** The version that an image holds: one of the graph's, or the one in its tag. */
export function versionIn(image: string): string | undefined {
  return byDigest.get(digestIn(image))?.version ?? /:(\d+\.\d+\.\d+)[^:/]*$/.exec(image)?.[1];
}

export interface Offers {
  readonly available: OpenShiftRelease[];
  readonly conditional: OpenShiftRelease[];
}

/** Later releases in the channel, up to the next minor, newest first. Undefined if `version` is not in the channel. */
export function offersFrom(version: string, channel: string, multi = false): Offers | undefined {
  const from = nodeOf(version);
  const isInChannel = ({ release }: Node): boolean => release.channels?.includes(channel) ?? false;
  const isStep = (to: Node): boolean =>
    to.version.compare(from.version) > 0 && to.version.minor <= from.version.minor + 1 && isInChannel(to);
  const among = (nodes: Node[]): OpenShiftRelease[] =>
    nodes.flatMap((to) => (isStep(to) ? [multi ? multiOf(to.release) : to.release] : [])).reverse();
  return isInChannel(from) ? { available: among(recommended), conditional: among(notRecommended) } : undefined;
}
