import { messageOf } from "../api/problem.ts";
import { type Backoff, backoffDelay, type Cancel, type Clock } from "./clock.ts";
import type { Logger } from "./log.ts";
import { type Metrics, secondsBuckets } from "./metrics.ts";

/** Brings one key up to date. It may return the time at which to run again; a throw is retried with backoff. */
export type Reconcile = (key: string, signal: AbortSignal) => Promise<number | undefined>;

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
      [{ queue, state: "waiting" }, this.#waiting.size],
      [{ queue, state: "running" }, this.#running.size],
      [{ queue, state: "retrying" }, this.#failures.size],
    ]);
  }

  add(key: string): void {
    if (this.#stopped) return;
    const run = this.#running.get(key);
    if (run) {
      run.again = true;
      return;
    }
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
    await Promise.all(Array.from(this.#running.values(), ({ done }) => done));
  }

  #fill(): void {
    for (const key of this.#waiting) {
      if (this.#running.size >= this.#options.concurrency) return;
      this.#waiting.delete(key);
      this.#timers.get(key)?.();
      this.#timers.delete(key);
      const abort = new AbortController();
      const done = Promise.resolve()
        .then(() => this.#attempt(key, abort.signal))
        .then((nextRunAt) => this.#finish(key, nextRunAt));
      this.#running.set(key, { abort, done, again: false });
    }
  }

  async #attempt(key: string, signal: AbortSignal): Promise<number | undefined> {
    const { reconcile, clock, log, metrics, backoff = defaultBackoff } = this.#options;
    const startedAt = performance.now();
    let result = "success";
    try {
      const nextRunAt = await reconcile(key, signal);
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
