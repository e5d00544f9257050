import { join } from "node:path";
import type { Channel } from "../api/channel.ts";
import { digestOf } from "../api/json.ts";
import { annotations, listIn } from "../api/keys.ts";
import { fullName } from "../api/object.ts";
import { messageOf, Problem } from "../api/problem.ts";
import type { Cluster } from "../kube/cluster.ts";
import { type Address, hasCredentials, parseAddress, repositoryOf } from "./address.ts";
import { HttpTransport } from "./git/http-transport.ts";
import { RemoteRepository } from "./git/remote-repository.ts";
import { LocalSource } from "./local/local-source.ts";
import { type Feed, Poller, type Subscriber } from "./poller.ts";
import type { Source } from "./source.ts";

export interface SourceOptions {
  readonly cacheDir: string;
  /** The only folders that Channels may read from this machine. */
  readonly localRoots: readonly string[];
}

/** How to reach what a Channel names. */
export interface Route {
  /** Routes with equal keys share a source and its cache, so the key covers every credential and setting. */
  readonly key: string;
  /** Equal for routes to one repository, whatever their credentials. */
  readonly repository: string;
  connect(): Source;
}

/** The sources that Channels name, each shared by every Subscription that reaches it in the same way. */
export class Sources {
  readonly #cluster: Cluster;
  readonly #options: SourceOptions;
  readonly #pollers = new Map<string, Poller>();
  #stopping = false;

  constructor(cluster: Cluster, options: SourceOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  /** Throws a Problem if the Channel is invalid, or not open to Subscriptions of `namespace`. */
  async route(channel: Channel, namespace: string, trusted: boolean): Promise<Route> {
    const { type, pathname } = channel.spec;
    if (!["git", "github"].includes(type.toLowerCase())) {
      throw new Problem("UnsupportedChannel", `Channels of type ${type} are unsupported; use a Git Channel`);
    }
    const address = parseAddress(pathname);
    if (!trusted) checkAccess(channel, address, namespace);

    const key = digestOf(address);
    const connect = (): Source =>
      address.type === "local"
        ? new LocalSource(address.path, this.#options.localRoots)
        : new RemoteRepository(new HttpTransport(address.url), join(this.#options.cacheDir, key));
    return { key, repository: repositoryOf(address), connect };
  }

  subscribe(route: Route, subscriber: Subscriber): Feed {
    const poller =
      this.#pollers.get(route.key) ?? new Poller(route.connect(), this.#cluster.clock, () => this.#retire(route.key));
    this.#pollers.set(route.key, poller);
    return poller.subscribe(subscriber);
  }

  /** Closes every source and keeps the caches, from which the next start can work even if Git is down. */
  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(Array.from(this.#pollers.values(), ({ source }) => source.close(false)));
  }

  #retire(key: string): void {
    if (this.#stopping) return;
    const source = this.#pollers.get(key)?.source;
    this.#pollers.delete(key);
    source
      ?.close(true)
      .catch((error: unknown) => this.#cluster.log.warn({ error: messageOf(error) }, "cache not removed"));
  }
}

function checkAccess(channel: Channel, address: Address, namespace: string): void {
  const { metadata, spec } = channel;
  if (metadata.namespace === namespace || !(spec.secretRef?.name || hasCredentials(address))) return;
  const allowed = listIn(metadata.annotations?.[annotations.allowedNamespaces]);
  if (allowed.includes(namespace) || allowed.includes("*")) return;
  throw new Problem(
    "ChannelForbidden",
    `Channel ${fullName(metadata)} has credentials; its owner must list "${namespace}" in its annotation ${annotations.allowedNamespaces}`,
  );
}
