import { asProblem, type Problem } from "../api/problem.ts";
import type { Cancel, Clock } from "../kube/clock.ts";
import { RefusalBackoff } from "./backoff.ts";
import type { Meter } from "./metrics.ts";
import type { Schedule } from "./schedule.ts";
import type { Catalog, Selector, Snapshot, Source } from "./source.ts";

/** The result of one check. `startedAt` is on the scale of `performance.now()`. */
export type PollResult = { readonly startedAt: number } & (
  | { readonly catalog: Catalog; readonly problem?: undefined }
  | { readonly problem: Problem; readonly catalog?: undefined }
);

export interface Subscriber {
  readonly schedule: Schedule;
  /** What it follows. Without it, checks list all that the source has. */
  readonly selector?: Selector;
  /** The Channel whose webhook triggers a poll for this subscriber. */
  readonly webhookOf?: string;
  /** Called when a poll's result differs from the last that this subscriber saw. */
  onChange(): void;
  /** The revisions that it may open again. */
  inUse(): string[];
}

/** One subscriber's handle on a shared source. Its view is the last poll result given to it, by its schedule or `refresh`. */
export interface Feed {
  /** The view, updated first if it is older than `since`. */
  refresh(since: number): Promise<PollResult>;
  /** A check no older than `since`, without updating the view. */
  peek(since: number): Promise<PollResult>;
  open(revision: string): Promise<Snapshot>;
  /** A user asks for a sync, so a login that was refused is tried again. */
  allowLogin(): void;
  release(): void;
}

type Request = "check" | "fetch";

const anyRef: Selector = { ref: "HEAD" };

/** Checks one source on behalf of all its subscribers, so that a poll costs one check however many they are. */
export class Poller {
  readonly source: Source;
  readonly #clock: Clock;
  readonly #onIdle: () => void;
  readonly #meterCheck: Meter;
  /** Apart, so that a submodule which refuses its login does not hide the commit that removes it. */
  readonly #backoff: Record<Request, RefusalBackoff>;
  readonly #views = new Map<Subscriber, PollResult | undefined>();
  readonly #timers = new Map<string, { cancel: Cancel; subscribers: number }>();
  #latest: PollResult | undefined;
  #checking: Promise<void> | undefined;

  constructor(connect: (meter: Meter) => Source, clock: Clock, onIdle: () => void, meters: Record<Request, Meter>) {
    this.#meterCheck = meters.check;
    this.#backoff = { check: new RefusalBackoff(clock), fetch: new RefusalBackoff(clock) };
    this.source = connect((fetch) => this.#backoff.fetch.run(() => meters.fetch(fetch)));
    this.#clock = clock;
    this.#onIdle = onIdle;
    this.source.watch?.(() => void this.poll(({ schedule }) => schedule.eager));
  }

  get subscribers(): Subscriber[] {
    return [...this.#views.keys()];
  }

  subscribe(subscriber: Subscriber): Feed {
    this.#views.set(subscriber, undefined);
    const leaveSchedule = this.#joinSchedule(subscriber.schedule);
    return {
      refresh: async (since) => {
        const view = this.#views.get(subscriber);
        if (view && view.startedAt >= since) return view;
        this.source.expire?.();
        const result = await this.#resultSince(since, subscriber);
        if (this.#views.has(subscriber)) this.#views.set(subscriber, result);
        return result;
      },
      peek: (since) => this.#resultSince(since, subscriber),
      open: (revision) => this.source.open(revision, () => new Set(this.subscribers.flatMap((each) => each.inUse()))),
      allowLogin: () => {
        for (const backoff of Object.values(this.#backoff)) backoff.allowLogin();
      },
      release: () => {
        if (!this.#views.delete(subscriber)) return;
        leaveSchedule();
        if (this.#views.size === 0) this.#onIdle();
      },
    };
  }

  /** Checks now, and updates the views of the chosen subscribers. A burst of calls costs two checks at most. */
  async poll(isChosen: (subscriber: Subscriber) => boolean): Promise<void> {
    this.#publish(await this.#resultSince(performance.now()), isChosen);
  }

  async #resultSince(since: number, subscriber?: Subscriber): Promise<PollResult> {
    // A check that began before it subscribed may have left out what it follows.
    const leavesOut = ({ catalog }: PollResult): boolean =>
      !!subscriber && this.#views.has(subscriber) && catalog?.covers?.(subscriber.selector ?? anyRef) === false;
    while (!this.#latest || this.#latest.startedAt < since || leavesOut(this.#latest)) {
      this.#checking ??= this.#check();
      await this.#checking;
    }
    return this.#latest;
  }

  async #check(): Promise<void> {
    const startedAt = performance.now();
    const before = this.#latest?.catalog?.digest;
    const selectors = this.subscribers.map(({ selector }) => selector ?? anyRef);
    this.#latest = await this.#backoff.check
      .run(() => this.#meterCheck(() => this.source.check(selectors)))
      .then(
        (catalog): PollResult => ({ startedAt, catalog }),
        (error: unknown): PollResult => ({ startedAt, problem: asProblem(error, "FetchFailed") }),
      );
    if (this.#latest.catalog?.digest !== before) this.#backoff.fetch.allowLogin();
    this.#checking = undefined;
    this.#publish(this.#latest, ({ schedule }) => schedule.eager);
  }

  #publish(result: PollResult, isChosen: (subscriber: Subscriber) => boolean): void {
    for (const [subscriber, view] of this.#views) {
      if (!view || view.startedAt >= result.startedAt || !isChosen(subscriber)) continue;
      this.#views.set(subscriber, result);
      const hasChanged =
        view.catalog?.digest !== result.catalog?.digest || view.problem?.message !== result.problem?.message;
      if (hasChanged) subscriber.onChange();
    }
  }

  #joinSchedule(schedule: Schedule): Cancel {
    const timer = this.#timers.get(schedule.key) ?? { cancel: (): void => {}, subscribers: 0 };
    const arm = (): void => {
      const now = this.#clock.now();
      const next = schedule.next(now);
      if (next === undefined) return;
      timer.cancel = this.#clock.after(next - now, () => {
        arm();
        void this.poll((subscriber) => subscriber.schedule.key === schedule.key);
      });
    };
    if (timer.subscribers++ === 0) arm();
    this.#timers.set(schedule.key, timer);
    return () => {
      if (--timer.subscribers > 0) return;
      timer.cancel();
      this.#timers.delete(schedule.key);
    };
  }
}
