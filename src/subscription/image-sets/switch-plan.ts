import type { ClusterImageSet } from "../../api/cluster-image-set.ts";
import { imageSetLabels } from "../../api/image-set-keys.ts";
import { annotations, isPaused, labels } from "../../api/keys.ts";
import { fullName, typeMeta } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { firstFew } from "../../api/text.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { renderSpecOf } from "../render/render-spec.ts";
import { channelOf } from "../settings.ts";
import { channelNamed } from "./visibility.ts";

export interface SwitchPlan {
  /** The Subscription that is to bring the sets. */
  readonly target: Subscription;
  /** It does not exist yet. */
  readonly isNew: boolean;
  /** The Subscriptions to the other channels, paused or not. */
  readonly others: readonly Subscription[];
}

/** A Subscription to one channel's folder. Those of a family read folders side by side, from one namespace and Channel. */
interface ChannelSubscription {
  readonly subscription: Subscription;
  readonly parent: string;
  readonly folder: string;
  readonly family: string;
}

const layoutRoot = /(^|\/)clusterImageSets$/i;

/** Decides which Subscriptions a switch to `channel` involves. `from` is taken at its word, whatever its folder is called. */
export function planSwitch(
  channel: string,
  all: readonly Subscription[],
  sets: readonly ClusterImageSet[],
  from?: Subscription,
): SwitchPlan {
  if (!/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/.test(channel))
    throw new Problem("InvalidChannel", `"${channel}" is not a channel's name; give one such as stable or fast`);
  const candidates = all.filter(({ metadata }) => !metadata.deletionTimestamp).map(describe);
  const bringsSets = bringsSetsOf(sets);
  const origin = from ? describe(from) : chooseOrigin(candidates.filter(bringsSets));

  const isChannel = (each: ChannelSubscription): boolean =>
    bringsSets(each) ||
    channelNamed(each.folder) !== undefined ||
    each.folder === channel ||
    each.subscription.metadata.uid === origin.subscription.metadata.uid;
  const family = activeFirst(candidates.filter((each) => each.family === origin.family && isChannel(each)));
  const existing = family.find(({ folder }) => folder === channel || channelNamed(folder) === channel);
  const others = family.filter((each) => each !== existing).map(({ subscription }) => subscription);
  if (existing) return { target: existing.subscription, isNew: false, others };

  const target = copyFor(channel, origin);
  if (all.some(({ metadata }) => fullName(metadata) === fullName(target.metadata))) {
    const remedy = `point it at ${target.metadata.annotations?.[annotations.gitPath]}, or delete it`;
    throw new Problem(
      "NameTaken",
      `Subscription ${fullName(target.metadata)} exists and reads something else; ${remedy}`,
    );
  }
  return { target, isNew: true, others };
}

/** Pausing a Subscription that brings more than sets would be a surprise, so its folder has to look like a channel's. */
function bringsSetsOf(sets: readonly ClusterImageSet[]): (candidate: ChannelSubscription) => boolean {
  const channelsHeld = new Set(sets.map((set) => `${markOn(set)} ${set.metadata.labels?.[imageSetLabels.channel]}`));
  return ({ subscription, parent, folder }) =>
    layoutRoot.test(parent) ||
    (channelNamed(folder) !== undefined &&
      channelsHeld.has(`${fullName(subscription.metadata)} ${channelNamed(folder)}`));
}

/** A paused Subscription to one channel, while another channel brings the sets. Resumed, the two would conflict. */
export interface Standby {
  readonly channel: string;
  /** The Subscription that brings the sets, as `NAMESPACE/NAME`. */
  readonly active: string;
}

/** By `NAMESPACE/NAME`. */
export function standbysAmong(all: readonly Subscription[], sets: readonly ClusterImageSet[]): Map<string, Standby> {
  if (sets.length === 0 || !all.some(isPaused)) return new Map();
  const bringsSets = bringsSetsOf(sets);
  const candidates = all.map(describe);
  const running = candidates.filter((each) => !isPaused(each.subscription) && bringsSets(each));
  return new Map(
    candidates.flatMap((each): [string, Standby][] => {
      const { subscription, family, folder } = each;
      const active = isPaused(subscription) && running.find((other) => other.family === family);
      if (!active || !(bringsSets(each) || channelNamed(folder))) return [];
      const standby = { channel: channelNamed(folder) ?? folder, active: fullName(active.subscription.metadata) };
      return [[fullName(subscription.metadata), standby]];
    }),
  );
}

/** The sets that the other channels still hold, and that have not been hidden yet. */
export function leftBehind({ others }: SwitchPlan, sets: readonly ClusterImageSet[]): ClusterImageSet[] {
  const owners = new Set(others.map(({ metadata }) => fullName(metadata)));
  return sets.filter((set) => owners.has(markOn(set) ?? "") && !set.metadata.labels?.[imageSetLabels.hidden]);
}

function describe(subscription: Subscription): ChannelSubscription {
  const steps = renderSpecOf(subscription)
    .path.split("/")
    .filter((step) => step && step !== ".");
  // The top of the usual layout can be subscribed to as well: its ignore file picks a channel.
  const folder = layoutRoot.test(steps.join("/")) ? "" : (steps.pop() ?? "");
  const parent = steps.join("/");
  const family = JSON.stringify([subscription.metadata.namespace, channelOf(subscription), parent]);
  return { subscription, parent, folder, family };
}

function activeFirst(candidates: readonly ChannelSubscription[]): ChannelSubscription[] {
  return candidates.toSorted((a, b) => Number(isPaused(a.subscription)) - Number(isPaused(b.subscription)));
}

function chooseOrigin(candidates: readonly ChannelSubscription[]): ChannelSubscription {
  const [first] = activeFirst(candidates);
  if (!first)
    throw new Problem("NotFound", "no Subscription to a channel of ClusterImageSets was found; name one with --from");
  const equals = candidates.filter(({ subscription }) => isPaused(subscription) === isPaused(first.subscription));
  if (equals.every(({ family }) => family === first.family)) return first;
  const names = equals.map(({ subscription }) => fullName(subscription.metadata));
  throw new Problem(
    "Ambiguous",
    `unrelated Subscriptions bring ClusterImageSets (${firstFew(names, 5, ", ")}); name one with --from`,
  );
}

/** Marks that speak of the original object, not of what it subscribes to. */
const notCopied = new Set<string>([
  "kubectl.kubernetes.io/last-applied-configuration",
  annotations.legacyGitPath,
  annotations.manualRefreshTime,
  annotations.approvePrune,
  annotations.hostingSubscription,
  annotations.owner,
  annotations.handedOff,
  annotations.emptyLists,
  annotations.clusterAdmin,
  labels.managed,
  labels.pause,
]);

function copyFor(
  channel: string,
  { subscription: { metadata, spec }, parent, folder }: ChannelSubscription,
): Subscription {
  const copied = (marks: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(marks).filter(([key]) => !notCopied.has(key)));
  const words = metadata.name.split("-");
  const index = words.findLastIndex((word) => word === folder || word === channelNamed(folder));
  const name = (index < 0 ? [...words, channel] : words.with(index, channel)).join("-");
  const newFolder = channel === "candidate" && layoutRoot.test(parent) ? "releases" : channel;
  const path = [parent, newFolder].filter(Boolean).join("/");
  return {
    ...typeMeta(subscriptions),
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: copied(metadata.labels),
      annotations: { ...copied(metadata.annotations), [annotations.gitPath]: path },
    },
    spec,
  };
}
