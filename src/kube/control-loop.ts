import { fullName, type KubeObject, type ResourceOf } from "../api/object.ts";
import type { Selection } from "./client.ts";
import type { Cancel } from "./clock.ts";
import type { Cluster } from "./cluster.ts";
import { unlessAborted } from "./concurrency.ts";
import { hasStatus } from "./errors.ts";
import type { Informer } from "./informer.ts";
import { type Reconcile, WorkQueue } from "./work-queue.ts";

/** The keys that a change concerns. */
export type KeysOf<T> = (before: T | undefined, after: T | undefined, key: string) => Iterable<string>;

export interface WatchOptions extends Selection {
  /** The loop starts without waiting for this collection. */
  optional?: boolean;
}

const concurrency = 4;
const afterConflict = 1000;

/** A work queue fed by shared watches. It runs nothing until all of them are listed: unreadable is never empty. */
export class ControlLoop {
  readonly #cluster: Cluster;
  readonly #queue: WorkQueue;
  readonly #required: Array<{ listed(): Promise<boolean> }> = [];
  readonly #subjects: Array<() => KubeObject[]> = [];
  readonly #cleanUps: Cancel[] = [];
  readonly #stop = new AbortController();
  #isRunning = false;

  constructor(cluster: Cluster, name: string, reconcile: Reconcile) {
    const { clock, log, metrics } = cluster;
    this.#cluster = cluster;
    this.#queue = new WorkQueue({
      name,
      metrics,
      concurrency,
      clock,
      log: log.child({ controller: name }),
      reconcile: (key, signal) =>
        reconcile(key, signal).catch((error: unknown) => {
          // The cache was behind, which is routine. The event that it lacked usually comes before this timer.
          if (hasStatus(error, 409)) return clock.now() + afterConflict;
          throw error;
        }),
    });
  }

  /** Watches the objects that the keys name. Each is reconciled at the start, and on every change that `matters`. */
  subjects<T extends KubeObject>(
    resource: ResourceOf<T>,
    matters: (before: T, after: T) => boolean = () => true,
    selection: Selection = {},
  ): Informer<T> {
    const keysOf: KeysOf<T> = (before, after, key) => (!before || !after || matters(before, after) ? [key] : []);
    const informer = this.watch(resource, keysOf, selection);
    this.#subjects.push(() => informer.items());
    return informer;
  }

  watch<T extends KubeObject>(resource: ResourceOf<T>, keysOf: KeysOf<T>, options: WatchOptions = {}): Informer<T> {
    const { informer, release } = this.#cluster.watches.open(resource, options);
    const stopListening = informer.listen((before, after, changed) => {
      if (this.#isRunning) for (const key of keysOf(before, after, changed)) this.#queue.add(key);
    });
    this.#cleanUps.push(stopListening, release);
    if (!options.optional) this.#required.push(informer);
    return informer;
  }

  add(key: string): void {
    if (this.#isRunning) this.#queue.add(key);
  }

  /** Waits for as long as a kind is absent or unreadable. False if stopped first. */
  async start(): Promise<boolean> {
    const listed = Promise.all(this.#required.map((informer) => informer.listed()));
    const results = await unlessAborted(listed, this.#stop.signal).catch(() => [false]);
    this.#isRunning = results.every(Boolean) && !this.#stop.signal.aborted;
    for (const items of this.#subjects) for (const { metadata } of items()) this.add(fullName(metadata));
    return this.#isRunning;
  }

  async stop(): Promise<void> {
    this.#isRunning = false;
    this.#stop.abort();
    await this.#queue.stop();
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
  }
}

/** A reconciler that is run by starting and stopping its loop. */
export abstract class LoopController {
  protected readonly cluster: Cluster;
  protected readonly loop: ControlLoop;

  constructor(cluster: Cluster, name: string) {
    this.cluster = cluster;
    this.loop = new ControlLoop(cluster, name, (key, signal) => this.reconcile(key, signal));
  }

  async start(): Promise<void> {
    if (await this.loop.start()) await this.started?.();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  protected started?(): Promise<void>;

  /** May return the time at which to run again. */
  protected abstract reconcile(key: string, signal: AbortSignal): Promise<number | undefined>;
}

/** The soonest of some times at which to run again. */
export function earliest(...times: Array<number | undefined>): number | undefined {
  const soonest = Math.min(...times.map((time) => time ?? Infinity));
  return soonest === Infinity ? undefined : soonest;
}
