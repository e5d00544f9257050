import type { Channel } from "../../api/channel.ts";
import { isPaused } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Feed } from "../../channel/poller.ts";
import type { References } from "../../channel/references.ts";
import type { Route } from "../../channel/route.ts";
import { isOff, never, type Schedule, scheduleOf } from "../../channel/schedule.ts";
import type { Sources } from "../../channel/sources.ts";
import { channelOf, secondaryChannelOf } from "../settings.ts";
import { type SourceSpec, sourceSpecOf } from "./source-spec.ts";

export interface UpstreamOptions {
  readonly sources: Pick<Sources, "references" | "route" | "subscribe">;
  findChannel(name: string): Channel | undefined;
  isTrusted(subscription: Subscription): boolean;
}

export interface UpstreamListener {
  /** The revisions that the cache must keep. */
  inUse(): string[];
  /** A poll has found something new. */
  onNews(): void;
  /** A Secret or ConfigMap that the plan rests on has changed. */
  onOutdated(): void;
}

/** One Channel, as one Subscription reads it. */
export interface ChannelBinding {
  readonly channel: string;
  readonly route: Route;
  readonly schedule: Schedule;
  /** A paused Subscription heeds no webhook, nor does one whose own rate is off. */
  readonly isIdle: boolean;
}

export interface ResolvedSource extends SourceSpec {
  readonly primary: ChannelBinding;
  readonly secondary?: ChannelBinding;
}

type Role = "primary" | "secondary";

/** One Subscription's hold on its Channels: their feeds, and the watches on what they refer to. */
export class Upstream {
  /** Undefined while the Subscription or its Channel is invalid. */
  plan: ResolvedSource | undefined;
  readonly #options: UpstreamOptions;
  readonly #listener: UpstreamListener;
  readonly #joined = new Map<Role, { key: string; feed: Feed }>();
  #references: References | undefined;

  constructor(options: UpstreamOptions, listener: UpstreamListener) {
    this.#options = options;
    this.#listener = listener;
  }

  /** The feeds that are open, the one in use first. */
  get feeds(): Feed[] {
    return (["secondary", "primary"] as const).flatMap((role) => this.#joined.get(role)?.feed ?? []);
  }

  /** Works out what to read and from where. Once the signal has aborted it changes nothing. */
  async replan(subscription: Subscription, signal: AbortSignal): Promise<ResolvedSource> {
    const references = this.#options.sources.references(() => this.#listener.onOutdated());
    let plan: ResolvedSource | undefined;
    try {
      plan = await this.#planFor(subscription, references);
      signal.throwIfAborted();
      return plan;
    } finally {
      if (signal.aborted) {
        references.release();
      } else {
        // Kept even after a failure, since the arrival of a missing Secret is what ends it.
        if (plan) this.#references?.release();
        else this.close();
        this.#references = references;
        this.plan = plan;
      }
    }
  }

  join(role: Role, { channel, route, schedule, isIdle }: ChannelBinding): Feed {
    const webhookOf = isIdle ? undefined : channel;
    const key = `${route.key} ${schedule.key} ${webhookOf}`;
    const joined = this.#joined.get(role);
    if (joined?.key === key) return joined.feed;
    const { inUse, onNews } = this.#listener;
    // Joined before the old feed is left, so that a source which both share stays open.
    const feed = this.#options.sources.subscribe(route, { schedule, webhookOf, inUse, onChange: onNews });
    this.leave(role);
    this.#joined.set(role, { key, feed });
    return feed;
  }

  leave(role: Role): void {
    this.#joined.get(role)?.feed.release();
    this.#joined.delete(role);
  }

  close(): void {
    for (const role of this.#joined.keys()) this.leave(role);
    this.#references?.release();
    this.plan = undefined;
  }

  async #planFor(subscription: Subscription, references: References): Promise<ResolvedSource> {
    const primary = await this.#leg(subscription, "channel", channelOf(subscription), references);
    const mirror = secondaryChannelOf(subscription);
    const secondary = mirror ? await this.#leg(subscription, "secondaryChannel", mirror, references) : undefined;
    if (secondary && secondary.route.type !== primary.route.type) {
      const message = `spec.secondaryChannel must name a ${primary.route.type} Channel, as spec.channel does`;
      throw new Problem("InvalidSubscription", message);
    }
    return { primary, secondary, ...(await sourceSpecOf(subscription, primary.route.type, references)) };
  }

  async #leg(subscription: Subscription, field: string, name: string, references: References): Promise<ChannelBinding> {
    const { sources, findChannel, isTrusted } = this.#options;
    const { metadata } = subscription;
    const channel = findChannel(name);
    if (!channel)
      throw new Problem("ChannelNotFound", `there is no Channel ${name}; create it, or correct spec.${field}`);
    const route = await sources.route(channel, metadata.namespace ?? "", isTrusted(subscription), references);
    const isIdle = isPaused(subscription) || isOff(metadata.annotations);
    const schedule = isIdle ? never : scheduleOf(channel.metadata.annotations, route.type);
    return { channel: name, route, schedule, isIdle };
  }
}
