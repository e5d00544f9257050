import type { Channel } from "../api/channel.ts";
import { toJson } from "../api/json.ts";
import { isPaused } from "../api/keys.ts";
import { asProblem, Problem } from "../api/problem.ts";
import type { Subscription } from "../api/subscription.ts";
import type { Feed, Look } from "../channel/poller.ts";
import { isOff, never, scheduleOf } from "../channel/schedule.ts";
import type { Sources } from "../channel/sources.ts";
import { backoffDelay, type Cancel, type Clock } from "../kube/clock.ts";
import { unlessAborted } from "../kube/concurrency.ts";
import type { RenderEnvironment } from "./render/environment.ts";
import { type Recipe, recipeOf } from "./render/recipe.ts";
import { Renderer } from "./render/renderer.ts";
import type { Rendering } from "./render/rendering.ts";
import { channelOf, selectorOf } from "./settings.ts";

/** One revision, rendered. */
export interface Candidate {
  readonly revision: string;
  readonly rendering: Rendering;
  /** The revision and the recipe as text: enough to render the same again. */
  readonly source: string;
}

/** The result of reading a Subscription's source. A candidate with a problem is only what could be made out. */
export interface Attempt {
  readonly revision?: string;
  readonly candidate?: Candidate;
  readonly problem?: Problem;
}

export interface TrackerOptions {
  readonly sources: Sources;
  readonly clock: Clock;
  readonly environment: RenderEnvironment;
  findChannel(name: string): Channel | undefined;
  isTrusted(subscription: Subscription): boolean;
  /** The revision that the cluster is being held to, which the cache must keep. */
  enforcedRevision(): string | undefined;
  onAttempt(): void;
}

const retryBackoff = { first: 1000, longest: 180_000 };

/** Keeps one Subscription's newest revision fetched and rendered. It works apart from syncing, so slow Git holds up no sync. */
export class Tracker {
  attempt: Attempt | undefined;
  /** The Subscription or its Channel has changed since `attempt`, which therefore must not be acted on. */
  isOutdated = true;
  readonly #options: TrackerOptions;
  #subscription!: Subscription;
  #connection: { key: string; repository: string; feed: Feed } | undefined;
  #renderer: { recipe: string; renderer: Renderer } | undefined;
  #look: Look | undefined;
  #peeked: Candidate | undefined;
  #freshSince = 0;
  #loading: Promise<void> | undefined;
  #isDue = false;
  #abort = new AbortController();
  #failures = 0;
  #cancelRetry: Cancel | undefined;

  constructor(options: TrackerOptions) {
    this.#options = options;
  }

  get isLoading(): boolean {
    return this.#loading !== undefined;
  }

  /** Starts over from the given Subscription, with a fresh check of its source. */
  follow(subscription: Subscription): void {
    this.#subscription = subscription;
    this.#freshSince = performance.now();
    this.#failures = 0;
    this.isOutdated = true;
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#reload();
  }

  async settled(): Promise<void> {
    await this.#loading;
  }

  /**
   * What this Subscription will declare once it has caught up with `other`, if the two read one repository.
   * Its own view does not move, so a pause or a schedule is respected.
   */
  async preview(other: Tracker): Promise<Candidate | undefined> {
    const connection = this.#connection;
    if (!connection || connection.repository !== other.#connection?.repository) return undefined;
    try {
      const look = await connection.feed.peek(other.#look?.startedAt ?? 0);
      const revision = look.catalog?.resolve(selectorOf(this.#subscription));
      if (revision) this.#peeked = await this.#render(connection.feed, revision, recipeOf(this.#subscription));
      return this.#peeked;
    } catch {
      return undefined; // Its own status says what is wrong; what it declared before still counts.
    }
  }

  /** What this Subscription would have declared at an earlier revision of `other`, if the two follow one branch. */
  async hindsight(other: Tracker, revision: string): Promise<Candidate | undefined> {
    const followsSame =
      this.#connection?.repository === other.#connection?.repository &&
      toJson(selectorOf(this.#subscription)) === toJson(selectorOf(other.#subscription));
    return followsSame ? this.restore(toJson({ revision, recipe: recipeOf(this.#subscription) })) : undefined;
  }

  /** Renders an earlier candidate again from its `source`. Undefined if that cannot be done at present. */
  async restore(source: string): Promise<Candidate | undefined> {
    try {
      const { revision, recipe } = JSON.parse(source) as { revision: string; recipe: Recipe };
      const tree = await this.#connection?.feed.open(revision);
      const rendering = tree && (await new Renderer(recipe, this.#options.environment).render(tree));
      return rendering && !rendering.problem ? { revision, rendering, source } : undefined;
    } catch {
      return undefined;
    }
  }

  stop(): void {
    this.#isDue = false;
    this.#abort.abort();
    this.#cancelRetry?.();
    this.#disconnect();
  }

  #reload(): void {
    this.#isDue = true;
    this.#cancelRetry?.();
    this.#loading ??= this.#loadWhileDue();
  }

  async #loadWhileDue(): Promise<void> {
    while (this.#isDue) {
      this.#isDue = false;
      const { signal } = this.#abort;
      const attempt = await unlessAborted(this.#load(signal), signal).catch(() => undefined);
      if (!attempt || signal.aborted) continue;
      this.attempt = attempt;
      this.isOutdated = false;
      this.#planRetry(attempt.problem);
      if (this.#isDue) this.#options.onAttempt();
    }
    this.#loading = undefined;
    if (!this.#abort.signal.aborted) this.#options.onAttempt();
  }

  async #load(signal: AbortSignal): Promise<Attempt> {
    const subscription = this.#subscription;
    let revision: string | undefined;
    try {
      const feed = await this.#connect(subscription, signal);
      const look = await feed.refresh(this.#freshSince);
      signal.throwIfAborted();
      this.#look = look;
      if (look.problem) throw look.problem;
      revision = look.catalog.resolve(selectorOf(subscription));
      const candidate = await this.#render(feed, revision, recipeOf(subscription), signal);
      return { revision, candidate, problem: candidate.rendering.problem };
    } catch (error) {
      return { revision, problem: asProblem(error, "FetchFailed") };
    }
  }

  async #connect(subscription: Subscription, signal: AbortSignal): Promise<Feed> {
    const { sources, findChannel, isTrusted, enforcedRevision } = this.#options;
    try {
      const name = channelOf(subscription);
      const channel = findChannel(name);
      if (!channel)
        throw new Problem("ChannelNotFound", `there is no Channel ${name}; create it, or correct spec.channel`);
      const route = await sources.route(channel, subscription.metadata.namespace ?? "", isTrusted(subscription));
      signal.throwIfAborted();
      const isIdle = isPaused(subscription) || isOff(subscription.metadata.annotations);
      const schedule = isIdle ? never : scheduleOf(channel.metadata.annotations);
      const key = `${route.key} ${schedule.key}`;
      if (this.#connection?.key === key) return this.#connection.feed;

      const inUse = (): string[] =>
        [enforcedRevision(), this.attempt?.revision].filter((revision) => revision !== undefined);
      // Joined before the old feed is left, so that a source which both share stays open.
      const feed = sources.subscribe(route, { schedule, inUse, onChange: () => this.#reload() });
      this.#disconnect();
      this.#connection = { key, repository: route.repository, feed };
      return feed;
    } catch (error) {
      if (!signal.aborted) this.#disconnect();
      throw error;
    }
  }

  #disconnect(): void {
    this.#connection?.feed.release();
    this.#connection = undefined;
  }

  async #render(feed: Feed, revision: string, recipe: Recipe, signal?: AbortSignal): Promise<Candidate> {
    const source = toJson({ revision, recipe });
    const known = [this.attempt?.candidate, this.#peeked].find((candidate) => candidate?.source === source);
    if (known) return known;
    if (this.#renderer?.recipe !== toJson(recipe))
      this.#renderer = { recipe: toJson(recipe), renderer: new Renderer(recipe, this.#options.environment) };
    const { renderer } = this.#renderer;
    return { revision, source, rendering: await renderer.render(await feed.open(revision), signal) };
  }

  /** Only a failure to read may pass by itself. Anything else waits for a commit or an edit. */
  #planRetry(problem: Problem | undefined): void {
    this.#cancelRetry?.();
    this.#failures = problem?.reason === "FetchFailed" ? this.#failures + 1 : 0;
    if (this.#failures === 0) return;
    const failedAt = performance.now();
    this.#cancelRetry = this.#options.clock.after(backoffDelay(retryBackoff, this.#failures), () => {
      this.#freshSince = failedAt;
      this.#reload();
    });
  }
}
