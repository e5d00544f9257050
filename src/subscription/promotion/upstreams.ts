import type { Subscription } from "../../api/subscription.ts";
import type { SubscriptionStatus } from "../../api/subscription-status.ts";
import { withWholeStatus } from "../ocm/status-copy.ts";
import { type PromotionSettings, validPromotionSettings } from "./settings.ts";

/** Which Subscriptions are promoted from which, over all shards. It reads only the watch cache. */
export class Upstreams {
  readonly #findSubscription: (key: string) => Subscription | undefined;
  readonly #findDetails: (key: string) => SubscriptionStatus | undefined;
  readonly #followers = new Map<string, PromotionSettings>();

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
    const settings = current && validPromotionSettings(current);
    const before = this.#followers.get(key);
    if (typeof settings !== "object") {
      this.#followers.delete(key);
      return this.followersOf(key);
    }
    this.#followers.set(key, settings);
    const hasNewSoak = before?.from !== settings.from || before.soak !== settings.soak;
    return [...this.followersOf(key), ...(hasNewSoak ? [settings.from] : [])];
  }

  get followers(): string[] {
    return [...this.#followers.keys()];
  }

  followersOf(key: string): string[] {
    return this.followers.filter((each) => this.#followers.get(each)?.from === key);
  }

  /** The soaks whose ends this Subscription must confirm. */
  soaksOn(key: string): number[] {
    return [...this.#followers.values()].flatMap(({ from, soak }) => (from === key ? [soak] : []));
  }
}
