import semver from "semver";
import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { timestamp } from "../../api/conditions.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { fullName, parseFullName } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { upgradeAnnotations } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import type { UpgradeGoal } from "../../clusterversion/hops.ts";
import { releaseOf } from "../../subscription/image-sets/release.ts";
import type { Stream } from "./annotations.ts";

/** What the synced ClusterImageSets offer a stream. */
export interface StreamReleases {
  /** Those that are old enough, newest first. */
  readonly due: readonly string[];
  /** The next one that is newer than all of those, and when it is old enough. */
  readonly upcoming: { readonly version: string; readonly at: number } | undefined;
  /** Why none of them may be taken up. */
  readonly refusal: string | undefined;
}

export function releasesOf(
  stream: Stream,
  sets: readonly ClusterImageSet[],
  namespace: string | undefined,
  now: number,
): StreamReleases {
  const wanted = stream.subscription && fullName(parseFullName(stream.subscription, namespace));
  const members = sets.filter((set) => {
    const { labels = {}, deletionTimestamp } = set.metadata;
    const isSynced = labels[imageSetLabels.hidden] === undefined && !deletionTimestamp;
    return isSynced && labels[imageSetLabels.channel] === stream.channel && (!wanted || markOn(set) === wanted);
  });
  const releases = members
    .flatMap((set) => {
      const version = releaseOf(set)?.version;
      const at = Date.parse(set.metadata.creationTimestamp ?? "") + stream.minAge;
      return version && stream.includes(version) ? [{ version: version.version, at }] : [];
    })
    .sort((a, b) => semver.rcompare(a.version, b.version));
  const due = [...new Set(releases.filter(({ at }) => at <= now).map(({ version }) => version))];
  const newer = releases.filter(({ version }) => !due[0] || semver.gt(version, due[0]));
  // Tenants may apply ClusterImageSets, and must not thereby choose when the fleet is upgraded.
  const owners = [...new Set(members.flatMap((set) => markOn(set) ?? []))].sort();
  return {
    due,
    upcoming: newer.sort((a, b) => a.at - b.at)[0],
    refusal:
      owners.length > 1
        ? `the ClusterImageSets of ${stream.channel} come from ${firstFew(owners, 3, ", ")}; name one in ${upgradeAnnotations.streamSubscription}`
        : undefined,
  };
}

/** Clusters are asked for the version alone, so each finds the image for its architecture, if it is offered one. */
export function goalFor({ channel }: Stream, version: string): UpgradeGoal {
  const [major, minor] = [semver.major(version), semver.minor(version)];
  return { version, channel: `${channel}-${major}.${channel === "eus" ? minor + (minor % 2) : minor}` };
}

export function describeStream(stream: Stream, { due, upcoming }: StreamReleases, release: string | undefined): string {
  const [newest] = due;
  const isNewer = newest && release && semver.gt(newest, release);
  return [
    release
      ? `following ${stream.channel} ${stream.range}, at ${release}`
      : `no ClusterImageSet of ${stream.channel} in ${stream.range} is due`,
    release && !due.includes(release) && "that release has left the stream, so no further cluster takes it",
    isNewer && `${newest} is next`,
    upcoming && `${upcoming.version} is old enough at ${timestamp(upcoming.at)}`,
  ]
    .filter(Boolean)
    .join("; ");
}
