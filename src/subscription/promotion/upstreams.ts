import { cached } from "../../api/collections.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { SubscriptionStatus } from "../../api/subscription-status.ts";
import { withWholeStatus } from "../ocm/status-copy.ts";
import { channelOf } from "../settings.ts";
import { type PromotionSettings, validPromotionSettings } from "./settings.ts";

/** Which Subscriptions are promoted from which, over all shards. It reads only the watch cache. */
export class Upstreams {
  readonly #findSubscription: (key: string) => Subscription | undefined;
  readonly #findDetails: (key: string) => SubscriptionStatus | undefined;
  /** By follower. */
  readonly #settings = new Map<string, PromotionSettings>();
  /** By upstream, and then by follower. */
  readonly #soaks = new Map<string, Map<string, number>>();

  constructor(
    findSubscription: (key: string) => Subscription | undefined,
    findDetails: (key: string) => SubscriptionStatus | undefined,
  ) {
    this.#findSubscription = findSubscription;
    this.#findDetails = findDetails;
  }

  /** With its whole status, on either CRD. */
  find(key: string): Subscription | undefined {
    const found = this.#findSubscription(key);
    return found && withWholeStatus(found, this.#findDetails(key));
  }

  /** Call on every change of a Subscription. Returns the others that it bears on. */
  observe(key: string): string[] {
    const current = this.#findSubscription(key);
    const stated = current && validPromotionSettings(current);
    const settings = typeof stated === "object" ? stated : undefined;
    const before = this.#settings.get(key);
    const isSame = before?.from === settings?.from && before?.soak === settings?.soak;
    if (isSame) return this.followersOf(key);
    if (before) this.#remove(key, before);
    if (!settings) return this.followersOf(key);
    this.#settings.set(key, settings);
    cached(this.#soaks, settings.from, () => new Map()).set(key, settings.soak);
    return [...this.followersOf(key), settings.from];
  }

  followersOf(key: string): string[] {
    return [...(this.#soaks.get(key)?.keys() ?? [])];
  }

  /** Those whose upstream reads this Channel. */
  followersOfChannel(channel: string): string[] {
    return [...this.#soaks.keys()].flatMap((key) => {
      const upstream = this.#findSubscription(key);
      return upstream && channelOf(upstream) === channel ? this.followersOf(key) : [];
    });
  }

  /** The soaks whose ends this Subscription must confirm. */
  soaksOn(key: string): number[] {
    return [...(this.#soaks.get(key)?.values() ?? [])];
  }

  #remove(key: string, { from }: PromotionSettings): void {
    this.#settings.delete(key);
    this.#soaks.get(from)?.delete(key);
    if (this.#soaks.get(from)?.size === 0) this.#soaks.delete(from);
  }
}
