import semver from "semver";
import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { timestamp } from "../../api/conditions.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { fullName, parseFullName } from "../../api/object.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { channelName, type UpgradeGoal } from "../../clusterversion/hops.ts";
import { releaseOf } from "../../subscription/image-sets/release.ts";
import type { Stream } from "./annotations.ts";

/** What the synced ClusterImageSets offer a stream. */
export interface StreamReleases {
  /** Those that are old enough, newest first. */
  readonly due: readonly string[];
  /** The next one that is newer than all of those, and when it is old enough. */
  readonly upcoming: { readonly version: string; readonly at: number } | undefined;
}

export function releasesOf(
  stream: Stream,
  sets: readonly ClusterImageSet[],
  namespace: string | undefined,
  now: number,
): StreamReleases {
  const wanted = fullName(parseFullName(stream.subscription, namespace));
  const members = sets.filter((set) => {
    const { labels = {}, deletionTimestamp } = set.metadata;
    const isSynced = labels[imageSetLabels.hidden] === undefined && !deletionTimestamp;
    return isSynced && labels[imageSetLabels.channel] === stream.channel && markOn(set) === wanted;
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
  return { due, upcoming: newer.sort((a, b) => a.at - b.at)[0] };
}

/** Clusters are asked for the version alone, so each finds the image for its architecture, if it is offered one. */
export function goalFor({ channel }: Stream, version: string): UpgradeGoal {
  return { version, channel: channelName(channel, semver.major(version), semver.minor(version)) };
}

export function describeStream(stream: Stream, { due, upcoming }: StreamReleases, release: string | undefined): string {
  const [newest] = due;
  const isNewer = newest && release && semver.gt(newest, release);
  return [
    release
      ? `following ${stream.channel} ${stream.range}, at ${release}`
      : `no ClusterImageSet of ${stream.channel} in ${stream.range} that Subscription ${stream.subscription} has synced is due`,
    release && !due.includes(release) && "that release has left the stream, so no further cluster takes it",
    isNewer && `${newest} is next`,
    upcoming && `${upcoming.version} is old enough at ${timestamp(upcoming.at)}`,
  ]
    .filter(Boolean)
    .join("; ");
}
