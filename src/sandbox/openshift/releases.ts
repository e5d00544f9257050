import { createHash } from "node:crypto";
import semver from "semver";
import type { Release } from "../../api/upgrade/cluster-version.ts";

/** The simulated update graph. Its images exist nowhere. */

export const firstVersion = "4.9.21";
const recommended = ["4.9.21", "4.9.22", "4.9.24", "4.10.8", "4.10.20", "4.11.5", "4.11.9", "4.12.3", "4.12.7"];
const notRecommended = ["4.9.23", "4.10.3"];

export function releaseOf(version: string): Release {
  const { major, minor } = new semver.SemVer(version);
  const channels = [minor, minor + 1, minor + 2].flatMap((each) =>
    ["stable", "fast", "candidate", ...(each % 2 === 0 ? ["eus"] : [])].map((name) => `${name}-${major}.${each}`),
  );
  const digest = createHash("sha256").update(version).digest("hex");
  return { version, image: `simulated.invalid/ocp-release@sha256:${digest}`, channels };
}

/** The version that an image holds: one of the graph's, or the one in its tag. */
export function versionIn(image: string): string | undefined {
  const known = [...recommended, ...notRecommended].find((version) => releaseOf(version).image === image);
  return known ?? /:(\d+\.\d+\.\d+)[^:/]*$/.exec(image)?.[1];
}

export interface Offers {
  readonly available: Release[];
  readonly conditional: Release[];
}

/** Later releases in the channel, up to the next minor. Undefined if `version` is not in the channel. */
export function offersFrom(version: string, channel: string): Offers | undefined {
  const isInChannel = (each: string): boolean => releaseOf(each).channels?.includes(channel) ?? false;
  const isStep = (to: string): boolean =>
    semver.gt(to, version) && semver.minor(to) <= semver.minor(version) + 1 && isInChannel(to);
  const among = (versions: string[]): Release[] => versions.filter(isStep).sort(semver.rcompare).map(releaseOf);
  return isInChannel(version) ? { available: among(recommended), conditional: among(notRecommended) } : undefined;
}
