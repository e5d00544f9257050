import { groupBy } from "../../api/collections.ts";
import type { ImageSetRelease } from "./release.ts";

/** The folders that hold a channel, and the channel that each stands for. */
const channelFolders = new Map([
  ["fast", "fast"],
  ["stable", "stable"],
  ["eus", "eus"],
  ["candidate", "candidate"],
  ["releases", "candidate"],
]);

const shownByChannel = new Map([
  ["stable", 2],
  ["candidate", 0],
]);

export function channelNamed(folder: string): string | undefined {
  return channelFolders.get(folder);
}

/** The nearest folder with a channel's name, or else the nearest that is neither a version nor part of a layout. */
export function channelOfFile(file: string): string | undefined {
  const folders = file.split("/").slice(0, -1).reverse();
  const isLabelValue = (name: string): boolean => /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i.test(name);
  const nearest = folders.find((name) => !/^(v?[\d.]+|clusterImageSets|templates)$/i.test(name) && isLabelValue(name));
  // A repository may keep everything under `releases`, so that name counts only when it is the nearest.
  const known = folders.find((name) => channelFolders.has(name) && (name !== "releases" || name === nearest));
  return known ? channelFolders.get(known) : nearest;
}

/** How many releases of each minor a channel shows unless told otherwise. */
export function shownIn(channel: string | undefined): number {
  return shownByChannel.get(channel ?? "") ?? 1;
}

/** Of one channel's releases, the newest of each minor: never a pre-release, and only `multi` where a minor has it. */
export function newestPerMinor(releases: readonly ImageSetRelease[], shown: number): ImageSetRelease[] {
  const finished = releases.filter(({ version }) => version.prerelease.length === 0);
  return [...groupBy(finished, ({ version }) => `${version.major}.${version.minor}`).values()].flatMap((minor) => {
    const multi = minor.filter(({ architecture }) => architecture === "multi");
    const eligible = multi.length > 0 ? multi : minor;
    const patches = [...new Set(eligible.map(({ version }) => version.patch))].sort((a, b) => b - a);
    const newest = new Set(patches.slice(0, shown));
    return eligible.filter(({ version }) => newest.has(version.patch));
  });
}
