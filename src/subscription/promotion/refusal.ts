import type { Channel } from "../../api/channel.ts";
import { allowsNamespace, annotations } from "../../api/keys.ts";
import { fullName, parseFullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { upstreamOf } from "../../api/promotion.ts";
import type { Subscription } from "../../api/subscription.ts";
import { addressIn, repositoryOf } from "../../channel/address.ts";
import { typeOf } from "../../channel/route.ts";
import { findCycle } from "../ownership/peers.ts";
import { channelOf } from "../settings.ts";
import { isPinnable } from "../source/pin.ts";

export interface RefusalInput {
  readonly subscription: Subscription;
  readonly from: string;
  /** Its namespace is trusted, or the server lets its account get the upstream. */
  readonly mayRead: boolean;
  readonly account: string | undefined;
  findSubscription(key: string): Subscription | undefined;
  findChannel(key: string): Channel | undefined;
}

/** Why a Subscription may not be promoted from its upstream at all. */
export function refusalOf(input: RefusalInput): Problem | undefined {
  const { subscription, from, findSubscription } = input;
  const upstream = findSubscription(from);
  // First, so that a tenant cannot learn which Subscriptions another namespace has.
  if (!input.mayRead && !isOpenTo(subscription, from, upstream)) return forbidden(input);
  if (!upstream || upstream.metadata.deletionTimestamp) {
    const remedy = `create it, or correct ${annotations.promoteFrom}`;
    return new Problem("UpstreamNotFound", `nothing is promoted, as there is no Subscription ${from}; ${remedy}`);
  }
  const cycle = findCycle(fullName(subscription.metadata), (key) => {
    const found = findSubscription(key);
    const next = found && upstreamOf(found);
    return next ? [next] : [];
  });
  if (cycle)
    return new Problem(
      "PromotionCycle",
      `${annotations.promoteFrom} goes in a circle (${cycle.join(" -> ")}); remove one`,
    );
  return mismatchOf(input, upstream);
}

export function isOpenTo({ metadata }: Subscription, from: string, upstream: Subscription | undefined): boolean {
  const { namespace = "" } = metadata;
  return parseFullName(from).namespace === namespace || allowsNamespace(upstream, namespace);
}

function forbidden({ subscription, from, account }: RefusalInput): Problem {
  const listing = `its owner must list "${subscription.metadata.namespace}" in its annotation ${annotations.allowedNamespaces}`;
  const remedy = account ? `${listing}, or let the account "${account}" get it` : listing;
  return new Problem("PromotionForbidden", `this Subscription may not see ${from}; ${remedy}`);
}

function mismatchOf({ subscription, from, findChannel }: RefusalInput, upstream: Subscription): Problem | undefined {
  const mismatch = (fact: string): Problem => new Problem("PromotionSourceMismatch", fact);
  const [own, theirs] = [channelOf(subscription), channelOf(upstream)];
  const [channel, other] = [findChannel(own), findChannel(theirs)];
  if (!other) return mismatch(`the source of ${from} is unknown, as there is no Channel ${theirs}; create it`);
  if (!channel) return new Problem("ChannelNotFound", `there is no Channel ${own}; create it, or correct spec.channel`);
  if (sourceOf(channel) !== sourceOf(other))
    return mismatch(`${from} reads Channel ${theirs}, whose source is not that of ${own}; give both the same source`);
  const [chart, otherChart] = [subscription, upstream].map(({ spec }) => spec.name?.trim() || "every chart");
  if (typeOf(channel) === "HelmRepo" && chart !== otherChart)
    return mismatch(`${from} takes ${otherChart}, and this Subscription ${chart}; give both the same spec.name`);
  const revision = upstream.status?.revision;
  if (typeOf(channel) === "ObjectBucket" || (revision && !isPinnable(revision)))
    return mismatch(`Channel ${own} keeps no earlier revisions to promote; use Git, a Helm repository or a registry`);
  return undefined;
}

/** Equal for two Channels of one repository, whatever their credentials. */
function sourceOf(channel: Channel): string {
  const pathname = channel.spec.pathname.trim().replace(/\/(index\.yaml)?$/, "");
  const address = addressIn(pathname);
  return `${typeOf(channel)} ${address ? repositoryOf(address) : pathname}`;
}
