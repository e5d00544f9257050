import { messageOf } from "../api/problem.ts";
import { type Backoff, backoffDelay, type Cancel, type Clock } from "./clock.ts";
import type { Logger } from "./log.ts";
import { type Metrics, secondsBuckets } from "./metrics.ts";

/** Brings one key up to date. It may return the time at which to run again; a throw is retried with backoff. */
export type Reconcile = (key: string, signal: AbortSignal, giveWay: GiveWay) => Promise<number | undefined>;

/**
 * Lends a run's worker to the keys that are waiting, for a run whose rest is less urgent. It resolves when no key waits,
 * when its own key's turn comes again, or after `longestGiveWay`. It rejects if the queue stops first.
 */
export type GiveWay = () => Promise<void>;

export const longestGiveWay = 30_000;

export interface WorkQueueOptions {
  reconcile: Reconcile;
  concurrency: number;
  clock: Clock;
  log: Logger;
  backoff?: Backoff;
  /** Its label in the metrics. Queues of one name add up. */
  name?: string;
  metrics?: Metrics;
}

const depth = {
  name: "fleetsync_queue_depth",
  help: "Keys of a work queue that are waiting for a worker, running, or retrying after a failure.",
  labels: ["queue", "state"],
} as const;

const runs = {
  name: "fleetsync_reconcile_duration_seconds",
  help: "Runs of a reconciler.",
  labels: ["queue", "result"],
  buckets: secondsBuckets,
} as const;

const defaultBackoff: Backoff = { first: 250, longest: 60_000 };

/** Queues keys, not events: a key waits once however often it is added, and never runs twice at a time. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, { abort: AbortController; done: Promise<void>; again: boolean }>();
  /** The runs that have given way, oldest first. They hold no worker. */
  readonly #suspended = new Map<string, { until: number; resume(): void; reject(reason: unknown): void }>();
  readonly #timers = new Map<string, Cancel>();
  readonly #failures = new Map<string, number>();
  readonly #name: string;
  readonly #stopMeasuring: Cancel | undefined;
  #stopped = false;

  constructor(options: WorkQueueOptions) {
    const { name: queue = "other", metrics } = options;
    this.#options = options;
    this.#name = queue;
    this.#stopMeasuring = metrics?.gauge(depth, () => [
      [{ queue, state: "waiting" }, this.#waiting.size + this.#suspended.size],
      [{ queue, state: "running" }, this.#busy],
      [{ queue, state: "retrying" }, this.#failures.size],
    ]);
  }

  add(key: string): void {
    if (this.#stopped) return;
    const run = this.#running.get(key);
    if (run) run.again = true;
    if (run && !this.#suspended.has(key)) return;
    this.#waiting.add(key);
    // Deferred, so that a burst of events in one tick starts one run.
    queueMicrotask(() => this.#fill());
  }

  /** Adds a key, and tells its current run that what it is working towards is out of date. */
  preempt(key: string): void {
    this.#running.get(key)?.abort.abort();
    this.add(key);
  }

  /** Starts nothing more, and resolves when the current runs have wound down. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#stopMeasuring?.();
    this.#waiting.clear();
    for (const cancel of this.#timers.values()) cancel();
    for (const { abort } of this.#running.values()) abort.abort();
    for (const { reject } of this.#suspended.values()) reject(new Error("the queue has stopped"));
    this.#suspended.clear();
    await Promise.all(Array.from(this.#running.values(), ({ done }) => done));
  }

  get #busy(): number {
    return this.#running.size - this.#suspended.size;
  }

  #fill(): void {
    while (this.#busy < this.#options.concurrency) {
      const key = this.#nextKey();
      if (key === undefined) return;
      const suspended = this.#suspended.get(key);
      this.#waiting.delete(key);
      this.#suspended.delete(key);
      if (suspended) suspended.resume();
      else this.#start(key);
    }
  }

  #nextKey(): string | undefined {
    const [waiting] = this.#waiting;
    const [oldest] = this.#suspended;
    if (!oldest) return waiting;
    const [key, { until }] = oldest;
    return until <= this.#options.clock.now() ? key : (waiting ?? key);
  }

  #start(key: string): void {
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    const abort = new AbortController();
    const done = Promise.resolve()
      .then(() => this.#attempt(key, abort.signal))
      .then((nextRunAt) => this.#finish(key, nextRunAt));
    this.#running.set(key, { abort, done, again: false });
  }

  async #giveWay(key: string): Promise<void> {
    if (this.#waiting.size === 0) return;
    await new Promise<void>((resume, reject) => {
      this.#suspended.set(key, { until: this.#options.clock.now() + longestGiveWay, resume, reject });
      if (this.#running.get(key)?.again) this.#waiting.add(key);
      this.#fill();
    });
  }

  async #attempt(key: string, signal: AbortSignal): Promise<number | undefined> {
    const { reconcile, clock, log, metrics, backoff = defaultBackoff } = this.#options;
    const startedAt = performance.now();
    let result = "success";
    try {
      const nextRunAt = await reconcile(key, signal, () => this.#giveWay(key));
      this.#failures.delete(key);
      return nextRunAt;
    } catch (error) {
      result = signal.aborted ? "superseded" : "failure";
      if (signal.aborted) return undefined;
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      const retryInMs = backoffDelay(backoff, failures);
      log.warn({ key, failures, retryInMs, error: messageOf(error) }, "reconcile failed");
      return clock.now() + retryInMs;
    } finally {
      metrics?.observe(runs, { queue: this.#name, result }, (performance.now() - startedAt) / 1000);
    }
  }

  #finish(key: string, nextRunAt: number | undefined): void {
    const { clock } = this.#options;
    const again = this.#running.get(key)?.again;
    this.#running.delete(key);
    if (this.#stopped) return;
    if (again) {
      this.#waiting.add(key);
    } else if (nextRunAt !== undefined) {
      this.#timers.set(
        key,
        clock.after(nextRunAt - clock.now(), () => this.add(key)),
      );
    }
    this.#fill();
  }
}
