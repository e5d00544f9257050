import type { Channel } from "../../api/channel.ts";
import { toJson } from "../../api/json.ts";
import { annotations, isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { addressIn, repositoryOf } from "../../channel/address.ts";
import type { Feed } from "../../channel/poller.ts";
import type { References } from "../../channel/references.ts";
import type { Route } from "../../channel/route.ts";
import { isOff, never, type Schedule, scheduleOf } from "../../channel/schedule.ts";
import type { Selector } from "../../channel/source.ts";
import type { Sources } from "../../channel/sources.ts";
import { channelOf, secondaryChannelOf } from "../settings.ts";
import { type SourceSpec, sourceSpecOf } from "./source-spec.ts";

export interface UpstreamOptions {
  readonly sources: Pick<Sources, "references" | "route" | "subscribe">;
  findChannel(name: string): Channel | undefined;
  /** Asks the API server for one that `findChannel` does not know, so that it then does. */
  fetchChannel?(name: string): Promise<void>;
  isTrusted(subscription: Subscription): boolean;
}

export interface UpstreamListener {
  /** The revisions that the cache must keep. */
  inUse(): string[];
  /** A poll has found something new. */
  onChange(): void;
  /** A Secret or ConfigMap that the Channel or the Subscription refers to has changed. */
  onOutdated(): void;
}

/** One Channel, as one Subscription reads it. */
export interface ChannelBinding {
  readonly channel: string;
  readonly route: Route;
  readonly selector?: Selector;
  readonly schedule: Schedule;
  /** A paused Subscription ignores webhooks, nor does one whose own rate is off. */
  readonly isIdle: boolean;
}

export interface ResolvedSource extends SourceSpec {
  readonly primary: ChannelBinding;
  readonly secondary?: ChannelBinding;
}

export type Role = "primary" | "secondary";

/** One Subscription's open feeds, and the watches on what its Channels refer to. */
export class Upstream {
  /** Undefined while the Subscription or its Channel is invalid. */
  resolved: ResolvedSource | undefined;
  /** The repository that it reads or, while the Subscription or its Channel is invalid, is meant to read. */
  repository: string | undefined;
  readonly #options: UpstreamOptions;
  readonly #listener: UpstreamListener;
  readonly #feeds = new Map<Role, { key: string; feed: Feed }>();
  /** The version of each Channel that was last resolved. */
  #channelVersions = new Map<string, string | undefined>();
  #references: References | undefined;

  constructor(options: UpstreamOptions, listener: UpstreamListener) {
    this.#options = options;
    this.#listener = listener;
  }

  /** The feeds that are open, the one in use first. */
  get feeds(): Feed[] {
    return (["secondary", "primary"] as const).flatMap((role) => this.#feeds.get(role)?.feed ?? []);
  }

  /** Works out what to read and from where. Once the signal has aborted it changes nothing. */
  async resolve(subscription: Subscription, signal: AbortSignal): Promise<ResolvedSource> {
    const { findChannel, fetchChannel } = this.#options;
    const names = [channelOf(subscription), secondaryChannelOf(subscription) || []].flat();
    for (const name of names) if (!findChannel(name)) await fetchChannel?.(name);
    signal.throwIfAborted();
    const versions = new Map(names.map((name) => [name, findChannel(name)?.metadata.resourceVersion]));
    const references = this.#options.sources.references(() => this.#listener.onOutdated());
    let resolved: ResolvedSource | undefined;
    try {
      const address = addressIn(findChannel(channelOf(subscription))?.spec.pathname ?? "");
      if (address) this.repository = repositoryOf(address);
      resolved = await this.#resolve(subscription, references);
      signal.throwIfAborted();
      return resolved;
    } finally {
      if (signal.aborted) {
        references.release();
      } else {
        // Kept even after a failure, since the arrival of a missing Secret is what ends it.
        if (resolved) this.#references?.release();
        else this.close();
        this.#references = references;
        this.#channelVersions = versions;
        this.resolved = resolved;
        this.repository = resolved?.primary.route.repository ?? this.repository;
      }
    }
  }

  hasRead({ metadata }: Channel): boolean {
    return this.#channelVersions.get(fullName(metadata)) === metadata.resourceVersion;
  }

  open(role: Role, { channel, route, selector, schedule, isIdle }: ChannelBinding): Feed {
    const webhookOf = isIdle ? undefined : channel;
    const key = `${route.key} ${schedule.key} ${webhookOf} ${toJson(selector ?? {})}`;
    const current = this.#feeds.get(role);
    if (current?.key === key) return current.feed;
    const { inUse, onChange } = this.#listener;
    // Opened before the old feed is released, so that a source which both share stays open.
    const feed = this.#options.sources.subscribe(route, { selector, schedule, webhookOf, inUse, onChange });
    this.release(role);
    this.#feeds.set(role, { key, feed });
    return feed;
  }

  release(role: Role): void {
    this.#feeds.get(role)?.feed.release();
    this.#feeds.delete(role);
  }

  close(): void {
    for (const role of this.#feeds.keys()) this.release(role);
    this.#references?.release();
    this.resolved = undefined;
  }

  async #resolve(subscription: Subscription, references: References): Promise<ResolvedSource> {
    const primary = await this.#bind(subscription, "channel", channelOf(subscription), references);
    const mirror = secondaryChannelOf(subscription);
    const secondary = mirror ? await this.#bind(subscription, "secondaryChannel", mirror, references) : undefined;
    if (secondary && secondary.route.type !== primary.route.type) {
      const message = `spec.secondaryChannel must name a ${primary.route.type} Channel, as spec.channel does`;
      throw new Problem("InvalidSubscription", message);
    }
    if (primary.route.verifies && secondary && !secondary.route.verifies) {
      const message = `spec.secondaryChannel must name a Channel with ${annotations.verify}, as spec.channel does`;
      throw new Problem("InvalidSubscription", message);
    }
    const source = await sourceSpecOf(subscription, primary.route.type, references);
    const select = (binding: ChannelBinding): ChannelBinding => ({
      ...binding,
      selector: source.selector,
      route: binding.route.select?.(source.selector) ?? binding.route,
    });
    return { primary: select(primary), secondary: secondary && select(secondary), ...source };
  }

  async #bind(
    subscription: Subscription,
    field: string,
    name: string,
    references: References,
  ): Promise<ChannelBinding> {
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
