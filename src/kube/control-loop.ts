import { fullName, type KubeObject, type ResourceOf } from "../api/object.ts";
import type { Selection } from "./client.ts";
import type { Backoff, Cancel } from "./clock.ts";
import type { Cluster } from "./cluster.ts";
import { unlessAborted } from "./concurrency.ts";
import { hasStatus } from "./errors.ts";
import type { Informer, Listener } from "./informer.ts";
import { type GiveWay, type Reconcile, WorkQueue } from "./work-queue.ts";

/** Maps a watch event to the keys to reconcile. It is not called before the loop starts. */
export type KeysOf<T> = (before: T | undefined, after: T | undefined, key: string) => Iterable<string>;

export interface WatchOptions extends Selection {
  /** The loop starts without waiting for this collection. */
  optional?: boolean;
  /** When the loop starts, each object already in the cache is passed to `keysOf` as if it had just been created. */
  replay?: boolean;
  /** Where to watch, if not on the loop's own cluster. */
  cluster?: Cluster;
}

export interface LoopOptions {
  /** How many keys are reconciled at once. Default: 4. */
  readonly concurrency?: number;
  /** The delays between retries of a key that throws. */
  readonly backoff?: Backoff;
  /** Milliseconds before a 409 is retried quietly, or "backoff" to treat it as any other failure. Default: 1000. */
  readonly conflictRetry?: number | "backoff";
}

/** A work queue fed by shared watches. Nothing runs until they are listed, so a failed list never looks empty. */
export class ControlLoop {
  readonly #cluster: Cluster;
  readonly #queue: WorkQueue;
  readonly #required: Array<{ listed(): Promise<boolean> }> = [];
  readonly #onStart: Array<() => void> = [];
  readonly #watches: Cancel[] = [];
  readonly #onStop: Cancel[] = [];
  readonly #stop = new AbortController();
  #isRunning = false;

  constructor(cluster: Cluster, name: string, reconcile: Reconcile, options: LoopOptions = {}) {
    const { clock, log, metrics } = cluster;
    const { concurrency = 4, backoff, conflictRetry = 1000 } = options;
    this.#cluster = cluster;
    this.#queue = new WorkQueue({
      name,
      metrics,
      concurrency,
      backoff,
      clock,
      log: log.child({ controller: name }),
      reconcile: (key, signal, giveWay) =>
        reconcile(key, signal, giveWay).catch((error: unknown) => {
          // A stale cache is routine. The watch event that it lacked usually arrives before this timer fires.
          if (conflictRetry !== "backoff" && hasStatus(error, 409)) return clock.now() + conflictRetry;
          throw error;
        }),
    });
  }

  /** Watches the kind that the keys name. Each object is reconciled at the start, and on every change that `matters`. */
  watchPrimary<T extends KubeObject>(
    resource: ResourceOf<T>,
    matters: (before: T, after: T) => boolean = () => true,
    selection: Selection = {},
  ): Informer<T> {
    const keysOf: KeysOf<T> = (before, after, key) => (!before || !after || matters(before, after) ? [key] : []);
    return this.watch(resource, keysOf, { ...selection, replay: true });
  }

  watch<T extends KubeObject>(resource: ResourceOf<T>, keysOf: KeysOf<T>, options: WatchOptions = {}): Informer<T> {
    const { informer, release } = (options.cluster ?? this.#cluster).watches.open(resource, options);
    const enqueue: Listener<T> = (before, after, changed) => {
      if (this.#isRunning) for (const key of keysOf(before, after, changed)) this.#queue.add(key);
    };
    this.#watches.push(informer.listen(enqueue), release);
    if (!options.optional) this.#required.push(informer);
    if (options.replay) {
      this.#onStart.push(() => {
        for (const object of informer.items()) enqueue(undefined, object, fullName(object.metadata));
      });
    }
    return informer;
  }

  /** Ignored unless the loop is running. */
  add(key: string): void {
    if (this.#isRunning) this.#queue.add(key);
  }

  /** Adds a key when the loop starts. */
  addAtStart(key: string): void {
    this.#onStart.push(() => this.add(key));
  }

  /** Adds a key and aborts the signal of its current run, whose input is out of date. */
  preempt(key: string): void {
    if (this.#isRunning) this.#queue.preempt(key);
  }

  /** Registers clean-ups to run once the last reconcile has ended. */
  onStop(...cleanUps: Cancel[]): void {
    this.#onStop.push(...cleanUps);
  }

  /**
   * Waits for as long as a required kind is absent or unreadable, and returns false if stopped first. A loop that
   * requires no kind is running as soon as this is called.
   */
  async start(): Promise<boolean> {
    const listed = Promise.all(this.#required.map((informer) => informer.listed()));
    const results =
      this.#required.length > 0 ? await unlessAborted(listed, this.#stop.signal).catch(() => [false]) : [];
    this.#isRunning = results.every(Boolean) && !this.#stop.signal.aborted;
    for (const replay of this.#onStart.splice(0)) replay();
    return this.#isRunning;
  }

  async stop(): Promise<void> {
    this.#isRunning = false;
    this.#stop.abort();
    const stopped = this.#queue.stop();
    // Before waiting, since a reconcile may itself be waiting for one of these to be listed.
    for (const close of this.#watches.splice(0)) close();
    await stopped;
    for (const cleanUp of this.#onStop.splice(0)) cleanUp();
  }
}

/** The base class of a controller that has one loop. */
export abstract class LoopController {
  protected readonly cluster: Cluster;
  protected readonly loop: ControlLoop;

  constructor(cluster: Cluster, name: string, options?: LoopOptions) {
    this.cluster = cluster;
    this.loop = new ControlLoop(cluster, name, (...run) => this.reconcile(...run), options);
  }

  async start(): Promise<void> {
    if (await this.loop.start()) await this.started?.();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  protected started?(): Promise<void>;

  /** May return the time at which to run again. */
  protected abstract reconcile(key: string, signal: AbortSignal, giveWay: GiveWay): Promise<number | undefined>;
}

/** The soonest of some times at which to run again. */
export function earliest(...times: Array<number | undefined>): number | undefined {
  const soonest = Math.min(...times.map((time) => time ?? Infinity));
  return soonest === Infinity ? undefined : soonest;
}

/** When to reconcile again. A time that has passed was dealt with by this reconcile. */
export function earliestAfter(now: number, ...times: (number | undefined)[]): number | undefined {
  return earliest(...times.filter((time) => time !== undefined && time > now));
}
