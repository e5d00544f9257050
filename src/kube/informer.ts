import { apiVersionOf, fullName, type KubeObject, type Named, type Resource, type ResourceOf } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import { type KubeClient, type Selection, shortestWatchSeconds } from "./client.ts";
import { backoffDelay, type Cancel, type Clock, sleep } from "./clock.ts";
import { hasStatus } from "./errors.ts";
import type { Logger } from "./log.ts";

/** Called on each change. `before` is undefined for a new object, and `after` for a deleted one. */
export type Listener<Item> = (before: Item | undefined, after: Item | undefined, key: string) => void;

export interface InformerOptions<T, Item> {
  client: KubeClient;
  clock: Clock;
  log: Logger;
  resource: ResourceOf<T>;
  selection: Selection;
  /** What to keep of each object. Memory follows this, not the objects' size. */
  keep(object: T): Item;
  /** Our own write arrives twice, as a response and as a watch event. With this, `keep` runs only once for both. */
  keepsOnce?: boolean;
  /** The collection was listed once, and is now gone or forbidden, so the copy can no longer be trusted. */
  onLost?(): void;
}

interface Stored<Item> {
  item: Item;
  resourceVersion: string;
  /** Set on an assumed write: what listeners were last told, until the watch or a list confirms it. */
  unannounced?: { before: Item | undefined };
}

function lastAnnounced<Item>(stored: Stored<Item> | undefined): Item | undefined {
  return stored?.unannounced ? stored.unannounced.before : stored?.item;
}

const reconnectBackoff = { first: 100, longest: 10_000 };

/** A local copy of a collection: one paged list, then a watch that resumes, or lists again when it must. */
export class Informer<T extends KubeObject, Item = T> {
  readonly #options: InformerOptions<T, Item>;
  readonly #listeners = new Set<Listener<Item>>();
  readonly #stop = new AbortController();
  /** Ends the present watch or wait. */
  #interrupt = new AbortController();
  #store = new Map<string, Stored<Item>>();
  #resourceVersion = "";
  #listed = false;
  /** How many restores had been noticed when the last list began. */
  #restoresAtList = 0;
  #listError: unknown;
  /** How often `reread` has been called, and how often it had been when the last list began. */
  #rereads = { asked: 0, done: 0 };
  #waiting: (() => void)[] = [];

  constructor(options: InformerOptions<T, Item>) {
    this.#options = options;
    void this.#run();
  }

  /**
   * Resolves once the collection has been listed, and rejects while it cannot be, so that a failed list never looks
   * empty.
   */
  async ready(): Promise<void> {
    if (!this.#listed && !this.#listError) await this.#nextAttempt();
    if (!this.#listed) throw this.#listError;
  }

  /** Waits for the first list however long it takes, as for a kind whose CRD is yet to come. False if stopped first. */
  async listed(): Promise<boolean> {
    while (!this.#listed && !this.#stop.signal.aborted) await this.#nextAttempt();
    return this.#listed;
  }

  /** Undefined once the collection has been listed. Until then it holds the last failure, if there was one. */
  get unlisted(): { resource: Resource; error: unknown } | undefined {
    return this.#listed ? undefined : { resource: this.#options.resource, error: this.#listError };
  }

  get(target: Named | string): Item | undefined {
    return this.#store.get(typeof target === "string" ? target : fullName(target))?.item;
  }

  items(): Item[] {
    return Array.from(this.#store.values(), ({ item }) => item);
  }

  listen(listener: Listener<Item>): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /**
   * Caches the response to our own write, so that the next read sees it even if the watch lags. Listeners are still
   * called by the watch.
   */
  assume(object: T): Item {
    const key = fullName(object.metadata);
    const known = this.#store.get(key);
    const stored = this.#stored(object, known);
    const seen = [this.#resourceVersion, known?.resourceVersion ?? "0"];
    if (seen.every((version) => isNewer(stored.resourceVersion, version))) {
      this.#store.set(key, { ...stored, unannounced: { before: lastAnnounced(known) } });
    }
    return stored.item;
  }

  /** Lists again and tells listeners of every object, for when `keep` would now give something else. */
  reread(): void {
    this.#rereads.asked++;
    this.#interrupt.abort();
  }

  stop(): void {
    this.#stop.abort();
    this.#interrupt.abort();
  }

  async #run(): Promise<void> {
    const { client, clock, log, resource } = this.#options;
    const stopListening = client.restores.listen(() => this.#interrupt.abort());
    let next: "list" | "check" | "watch" = "list";
    let failures = 0;
    while (!this.#stop.signal.aborted) {
      this.#interrupt = new AbortController();
      const { signal } = this.#interrupt;
      const startedAt = clock.now();
      try {
        const mustCheck = next === "check";
        const mustReread = this.#rereads.asked !== this.#rereads.done;
        const mustList = next === "list" || mustReread || this.#restoresAtList !== client.restores.count;
        // If the check fails too, the server has been away. It may have been restored, and have caught up with us since.
        next = "list";
        if (mustList || (mustCheck && (await this.#isAheadOfServer(signal)))) await this.#list();
        next = "check";
        await this.#watch(signal);
        if (clock.now() - startedAt >= shortestWatchSeconds * 1000) next = "watch";
      } catch (error) {
        if (!this.#listed) this.#listError = error;
        else if (hasStatus(error, 403, 404)) this.#options.onLost?.();
        this.#announceAttempt();
        // 410: our place in history has expired. 404: the CRD went away. 504: the server is behind us.
        if (hasStatus(error, 404, 410, 504)) next = "list";
        const level = signal.aborted || hasStatus(error, 404, 410) ? "debug" : "warn";
        log[level]({ kind: resource.kind, error: messageOf(error) }, "watch interrupted");
      }
      failures = clock.now() - startedAt > reconnectBackoff.longest ? 0 : failures + 1;
      if (failures > 0) await sleep(clock, backoffDelay(reconnectBackoff, failures), signal);
    }
    stopListening();
    this.#announceAttempt();
  }

  /** A server accepts a watch from a version that it has not reached, and says nothing until it gets there. */
  async #isAheadOfServer(signal: AbortSignal): Promise<boolean> {
    const { client, resource, selection } = this.#options;
    return isNewer(this.#resourceVersion, await client.currentVersion(resource, selection, signal));
  }

  async #list(): Promise<void> {
    const { client, log, resource, selection } = this.#options;
    const restores = client.restores.count;
    const rereads = this.#rereads.asked;
    const atStart = new Map(this.#store);
    const fresh = new Map<string, Stored<Item>>();
    let listVersion = "";
    let hasGoneBack = false;
    for await (const page of client.pages(resource, selection, this.#stop.signal)) {
      for (const object of page.items) {
        const key = fullName(object.metadata);
        fresh.set(key, this.#stored(object));
        hasGoneBack ||= isNewer(atStart.get(key)?.resourceVersion ?? "", object.metadata.resourceVersion ?? "");
      }
      listVersion = page.resourceVersion;
    }
    hasGoneBack ||= isNewer(this.#resourceVersion, listVersion);
    const isNews = hasGoneBack && this.#restoresAtList === client.restores.count;
    if (isNews) {
      const server = client.connection.server;
      log.warn({ server, kind: resource.kind }, "the cluster has gone back to an earlier state; reading it again");
      client.restores.announce();
    }
    // After a restore, the same version may stand for other content.
    const trustsVersions = this.#restoresAtList === client.restores.count && rereads === this.#rereads.done;
    this.#rereads.done = rereads;
    this.#restoresAtList = isNews ? client.restores.count : restores;

    const stale = this.#store;
    // Our own writes during a long list are newer than it.
    for (const [key, stored] of stale)
      if (stored !== atStart.get(key) && isNewer(stored.resourceVersion, listVersion)) fresh.set(key, stored);
    this.#store = fresh;
    this.#resourceVersion = listVersion;
    this.#listed = true;
    for (const [key, { item }] of stale) if (!fresh.has(key)) this.#notify(item, undefined, key);
    for (const [key, { item, resourceVersion, unannounced }] of fresh) {
      const before = stale.get(key);
      const hasChanged = !trustsVersions || before?.resourceVersion !== resourceVersion || before.unannounced;
      if (hasChanged && !unannounced) this.#notify(lastAnnounced(before), item, key);
    }
    this.#announceAttempt();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { client, resource, selection } = this.#options;
    for await (const { type, object } of client.watch(resource, selection, this.#resourceVersion, signal)) {
      this.#resourceVersion = object.metadata.resourceVersion ?? "";
      if (type === "BOOKMARK") continue;
      const key = fullName(object.metadata);
      const before = this.#store.get(key);
      if (before && isNewer(before.resourceVersion, this.#resourceVersion)) continue;

      const after = type === "DELETED" ? undefined : this.#stored(object, before);
      if (after) this.#store.set(key, after);
      else this.#store.delete(key);
      this.#notify(after ? lastAnnounced(before) : before?.item, after?.item, key);
    }
  }

  #stored(object: T, known?: Stored<Item>): Stored<Item> {
    const { resource, keep, keepsOnce } = this.#options;
    const { resourceVersion = "" } = object.metadata;
    if (keepsOnce && known?.resourceVersion === resourceVersion) return { item: known.item, resourceVersion };
    // A metadata-only answer does not state the type of the object.
    const typed = { ...object, apiVersion: apiVersionOf(resource), kind: resource.kind };
    return { item: keep(typed), resourceVersion };
  }

  #notify(before: Item | undefined, after: Item | undefined, key: string): void {
    for (const listener of this.#listeners) {
      try {
        listener(before, after, key);
      } catch (error) {
        this.#options.log.error({ kind: this.#options.resource.kind, key, err: error }, "watch listener failed");
      }
    }
  }

  #nextAttempt(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #announceAttempt(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

/** Resource versions of one collection are integers that only grow. Anything else compares as not newer. */
function isNewer(version: string, than: string): boolean {
  if (!/^\d+$/.test(version) || !/^\d+$/.test(than)) return false;
  return version.length === than.length ? version > than : version.length > than.length;
}
