import type { Channel } from "../api/channel.ts";
import { messageOf } from "../api/problem.ts";
import type { Cancel } from "../kube/clock.ts";
import type { Cluster } from "../kube/cluster.ts";
import { sweepCache, sweeping } from "./cache-sweeper.ts";
import { sourceChecks, sourceFetches } from "./metrics.ts";
import { type Feed, Poller, type Subscriber } from "./poller.ts";
import { References } from "./references.ts";
import { type Route, routeOf, type SourceOptions } from "./route.ts";

type Runtime = Pick<Cluster, "clock" | "log" | "watches" | "metrics">;

/** The sources that Channels name, each shared by every Subscription that reaches it in the same way. */
export class Sources {
  readonly #cluster: Runtime;
  readonly #options: SourceOptions;
  readonly #pollers = new Map<string, Poller>();
  #cancelSweep: Cancel;
  #stopping = false;

  constructor(cluster: Runtime, options: SourceOptions) {
    this.#cluster = cluster;
    this.#options = options;
    this.#cancelSweep = cluster.clock.after(sweeping.firstAfter, () => this.#sweep());
  }

  /** For `route`. The listener is told when anything that was read through them changes. */
  references(onChange: () => void): References {
    return new References(this.#cluster.watches, onChange);
  }

  /** Throws a Problem if the Channel is invalid, or not open to Subscriptions of `namespace`. */
  route(channel: Channel, namespace: string, trusted: boolean, references: References): Promise<Route> {
    return routeOf(channel, trusted ? undefined : namespace, references, this.#options);
  }

  subscribe(route: Route, subscriber: Subscriber): Feed {
    const poller = this.#pollers.get(route.key) ?? this.#connect(route);
    this.#pollers.set(route.key, poller);
    return poller.subscribe(subscriber);
  }

  /** Checks a Channel's source now, for the subscribers that use its webhook. */
  notify(channel: string): void {
    const usesWebhook = (subscriber: Subscriber): boolean => subscriber.webhookOf === channel;
    for (const poller of this.#pollers.values())
      if (poller.subscribers.some(usesWebhook)) void poller.poll(usesWebhook);
  }

  /** Closes every source and keeps the caches, from which the next start can work even if Git is down. */
  async stop(): Promise<void> {
    this.#stopping = true;
    this.#cancelSweep();
    await Promise.all(Array.from(this.#pollers.values(), ({ source }) => source.close(false)));
  }

  #connect({ key, type, connect }: Route): Poller {
    const { clock, metrics } = this.#cluster;
    return new Poller(connect, clock, () => this.#closeUnused(key), {
      check: (check) => metrics.time(sourceChecks, { type }, check),
      fetch: (fetch) => metrics.time(sourceFetches, { type }, fetch),
    });
  }

  #closeUnused(key: string): void {
    if (this.#stopping) return;
    const source = this.#pollers.get(key)?.source;
    this.#pollers.delete(key);
    source?.close(true).catch((error: unknown) => this.#notRemoved(error));
  }

  #sweep(): void {
    const { clock } = this.#cluster;
    this.#cancelSweep = clock.after(sweeping.every, () => this.#sweep());
    const inUse = new Set([...this.#pollers.values()].flatMap(({ source }) => source.cacheFolders?.() ?? []));
    sweepCache(this.#options.cacheDir, inUse, clock.now()).catch((error: unknown) => this.#notRemoved(error));
  }

  #notRemoved(error: unknown): void {
    this.#cluster.log.warn({ error: messageOf(error) }, "cache not removed");
  }
}
