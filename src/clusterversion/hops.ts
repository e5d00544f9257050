import semver, { SemVer } from "semver";
import { firstFew } from "../api/text.ts";
import { upgradeAnnotations } from "../api/upgrade/managed-clusters-upgrade.ts";
import type { OpenShiftFacts } from "../api/upgrade/openshift-facts.ts";

/** The way from a cluster's version to a goal, by what the cluster is offered. Nothing here forces an update. */

export interface UpgradeGoal {
  readonly version: string;
  /** Without one, each cluster keeps its own. */
  readonly channel?: string | undefined;
  readonly upstream?: string | undefined;
  /** The goal's release, which the cluster then need not be offered. */
  readonly image?: string | undefined;
}

export interface UpgradeBlock {
  readonly action: "block";
  /** `consent` needs a person. `offers` may only be lagging behind a change. `health` is the cluster's own trouble. */
  readonly cause: "consent" | "offers" | "health";
  readonly why: string;
}

export type NextHop =
  | { readonly action: "none" }
  | UpgradeBlock
  /** The cluster shows what a channel offers only once it follows it. */
  | { readonly action: "switch"; readonly channel: string | undefined }
  /** `gates` are to be acknowledged first. */
  | { readonly action: "update"; readonly version: string; readonly gates: readonly string[] };

/** Listed among the acknowledgements, these let a cluster go that would otherwise be blocked. */
export const waivers = { failing: "Failing", multiArchitecture: "MultiArchitecture" } as const;

export function block(cause: UpgradeBlock["cause"], why: string): UpgradeBlock {
  return { action: "block", cause, why };
}

export function nextHop(goal: UpgradeGoal, facts: OpenShiftFacts, acknowledged: readonly string[]): NextHop {
  const [from, to] = [semver.parse(facts.version), new SemVer(goal.version)];
  const update = (version: string, gates: readonly string[] = []): NextHop => ({ action: "update", version, gates });
  if (!from) return block("health", "it has not finished its installation");
  if (from.major !== to.major) return block("consent", `${to} is of another major version than ${from}`);
  if (facts.updatingTo === goal.version) return update(goal.version);
  if (facts.updatingTo) {
    // A later patch is the way out of an update that is stuck.
    const underWay = semver.parse(facts.updatingTo);
    const isPatch =
      underWay?.minor === to.minor &&
      underWay.compare(to) < 0 &&
      (goal.image || facts.availableUpdates.includes(goal.version));
    return isPatch ? update(goal.version) : block("health", `it is still updating to ${facts.updatingTo}`);
  }

  const channel = channelFor(goal, Math.min(from.minor + 1, to.minor));
  const keepsUpstream = !goal.upstream || goal.upstream === facts.upstream;
  const keepsChannel = !channel || channel === facts.channel;
  if (from.compare(to) === 0) return keepsChannel && keepsUpstream ? { action: "none" } : { action: "switch", channel };
  if (from.compare(to) > 0) return goal.image ? update(goal.version) : { action: "none" };

  const gates = to.minor > from.minor ? facts.adminGates : [];
  const objection = objectionOf(facts, to.minor > from.minor, acknowledged);
  if (objection) return objection;
  if (goal.image && to.minor <= from.minor + 1) return update(goal.version, gates);
  if (!keepsChannel && keepsUpstream && facts.channels?.length && !facts.channels.includes(channel))
    return block("offers", `${from} is not in the channel ${channel}`);
  if (!keepsChannel || !keepsUpstream || facts.isStale) return { action: "switch", channel };

  const step = stepTowards(from, to, facts);
  if (step) return update(step.version, step.minor > from.minor ? gates : []);
  if (facts.conditionalUpdates?.includes(goal.version))
    return block("offers", `${to} is not recommended for it; to go ahead, set spec.clusterVersion.image`);
  const wanted = to.minor > from.minor + 1 ? `no ${from.major}.${from.minor + 1} release is` : `${to} is not`;
  return block("offers", `${wanted} offered to ${from} in ${facts.channel ?? "any channel"}`);
}

function objectionOf(
  facts: OpenShiftFacts,
  isMinor: boolean,
  acknowledged: readonly string[],
): UpgradeBlock | undefined {
  if (facts.failing !== undefined && !acknowledged.includes(waivers.failing))
    return block("health", `it is failing: ${facts.failing}`);
  if (!isMinor) return undefined;
  const unlisted = facts.adminGates.filter((gate) => !acknowledged.includes(gate));
  if (unlisted.length > 0)
    return block(
      "consent",
      `it asks for ${firstFew(unlisted, 3, ", ")}; to give that, list it in ${upgradeAnnotations.acknowledge}`,
    );
  const { notUpgradeable } = facts;
  const isOnlyGates = notUpgradeable?.reason === "AdminAckRequired" && facts.adminGates.length > 0;
  return notUpgradeable && !isOnlyGates
    ? block("offers", `it refuses minor updates (${notUpgradeable.reason}): ${notUpgradeable.message}`)
    : undefined;
}

/** Of the goal's own minor version only the goal is taken, so that a mistyped patch moves no cluster. */
function stepTowards(from: SemVer, to: SemVer, { availableUpdates, channel }: OpenShiftFacts): SemVer | undefined {
  const offers = availableUpdates
    .flatMap((version) => semver.parse(version) ?? [])
    .filter((offer) => offer.major === from.major && offer.compare(from) > 0)
    .sort(semver.rcompare);
  if (to.minor <= from.minor + 1 && offers.some((offer) => offer.compare(to) === 0)) return to;
  const stable = offers.filter(({ prerelease }) => prerelease.length === 0);
  const next = stable.find(({ minor }) => minor === from.minor + 1);
  if (next) return next.minor < to.minor ? next : undefined;
  // The next minor version is offered only from a recent enough patch.
  const leadsOn = to.minor > from.minor && (parseChannel(channel)?.minor ?? 0) > from.minor;
  return leadsOn ? stable.find(({ minor }) => minor === from.minor) : undefined;
}

function parseChannel(channel = ""): { name: string; major: number; minor: number } | undefined {
  const [, name, major, minor] = /^(.+)-(\d+)\.(\d+)$/.exec(channel) ?? [];
  return name ? { name, major: Number(major), minor: Number(minor) } : undefined;
}

/** The channel that offers a minor version on the way to the goal. */
function channelFor({ version, channel }: UpgradeGoal, minor: number): string | undefined {
  const parsed = parseChannel(channel);
  if (!parsed || minor >= semver.minor(version)) return channel || undefined;
  return channelName(parsed.name, parsed.major, minor);
}

/** The channel of this kind, such as `stable`, that has a minor version. Only even ones have an EUS channel. */
export function channelName(kind: string, major: number, minor: number): string {
  return `${kind}-${major}.${kind === "eus" ? minor + (minor % 2) : minor}`;
}

/** The minor version up to which workers stay behind, if this hop begins an update from one EUS version to the next. */
export function eusEndOf(goal: UpgradeGoal, from: string, hop: string): number | undefined {
  const minor = semver.minor(from);
  const isEus = parseChannel(goal.channel)?.name === "eus" && minor % 2 === 0;
  return isEus && semver.minor(hop) === minor + 1 && semver.minor(goal.version) >= minor + 2 ? minor + 2 : undefined;
}

/** The versions that a cluster will pass through. A patch that only a later offer decides is written `z`. */
export function expectedHops(goal: UpgradeGoal, from: string, first: string | undefined): string[] {
  const [start, to] = [new SemVer(first ?? from), new SemVer(goal.version)];
  const between = Array.from(
    { length: Math.max(to.minor - start.minor - 1, 0) },
    (_, index) => `${to.major}.${start.minor + index + 1}.z`,
  );
  return [...(first && first !== goal.version ? [first] : []), ...between, goal.version];
}
