import { isDeepStrictEqual } from "node:util";
import { toJson } from "../../api/json.ts";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Feed, PollResult } from "../../channel/poller.ts";
import { backoffDelay, type Cancel, type Clock } from "../../kube/clock.ts";
import { unlessAborted } from "../../kube/concurrency.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { RenderEnvironment } from "../render/environment.ts";
import type { RenderSpec } from "../render/render-spec.ts";
import { dependsOnCluster, Renderer } from "../render/renderer.ts";
import type { Rendering } from "../render/rendering.ts";
import { checkNotBehind } from "./mirror.ts";
import { type ChannelBinding, type ResolvedSource, Upstream, type UpstreamOptions } from "./upstream.ts";

/** One revision, rendered. */
export interface RenderedRevision {
  readonly revision: string;
  readonly recipe: RenderSpec;
  readonly rendering: Rendering;
  /** The revision and the recipe as text: enough to render the same again. */
  readonly source: string;
}

/** The result of reading a Subscription's source. A candidate with a problem is only what could be made out. */
export interface ReadResult {
  readonly revision?: string;
  readonly candidate?: RenderedRevision;
  readonly problem?: Problem;
}

export interface TrackerOptions extends UpstreamOptions {
  readonly clock: Clock;
  readonly environment: RenderEnvironment;
  /** The revision that the cluster is being held to, which the cache must keep. */
  enforcedRevision(): string | undefined;
  onAttempt(): void;
  /** A Git source has been read, or could not be. `startedAt` is on the scale of `performance.now()`. */
  onPull?(hasFailed: boolean, startedAt: number): void;
  /** The secondary Channel has taken the place of the primary. */
  onFallback?(message: string): void;
}

const retryBackoff = { first: 1000, longest: 180_000 };

/** Keeps one Subscription's newest revision fetched and rendered. It works apart from syncing, so slow Git holds up no sync. */
export class Tracker {
  attempt: ReadResult | undefined;
  /** The Subscription or its Channel has changed since `attempt`, which therefore must not be acted on. */
  isOutdated = true;
  readonly #options: TrackerOptions;
  readonly #upstream: Upstream;
  #subscription!: Subscription;
  /** The revision that is being fetched or rendered. */
  #reading: string | undefined;
  #isOnSecondary = false;
  #renderer: { recipe: string; renderer: Renderer } | undefined;
  #look: PollResult | undefined;
  #peeked: RenderedRevision | undefined;
  #freshSince = 0;
  #loading: Promise<void> | undefined;
  #isDue = false;
  #abort = new AbortController();
  #failures = 0;
  #cancelRetry: Cancel | undefined;

  constructor(options: TrackerOptions) {
    this.#options = options;
    this.#upstream = new Upstream(options, {
      inUse: () =>
        [this.#appliedRevision(), this.attempt?.revision, this.#reading].filter((each) => each !== undefined),
      onNews: () => this.#reload(),
      onOutdated: () => this.follow(this.#subscription),
    });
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

  /** Renders the same revision for the cluster as it is now. It checks no ref, and is free unless a chart asks about the cluster. */
  renderAgain(): void {
    if (this.#abort.signal.aborted) return;
    const rendering = this.attempt?.candidate?.rendering;
    // A render that is under way may have asked already.
    if (this.isLoading || (rendering && dependsOnCluster(rendering))) this.#reload();
  }

  async settled(): Promise<void> {
    await this.#loading;
  }

  /**
   * What this Subscription will declare once it has caught up with `other`, if the two read one repository.
   * Its own view does not move, so a pause or a schedule is respected. `unknown` means that it could not fetch.
   */
  async preview(other: Tracker): Promise<RenderedRevision | "unknown" | undefined> {
    const { plan, feeds } = this.#upstream;
    const [feed] = feeds;
    if (!plan || !feed || !this.#sharesRepositoryWith(other)) return undefined;
    try {
      const look = await feed.peek(other.#look?.startedAt ?? 0);
      if (look.problem) throw look.problem;
      this.#peeked = await this.#render(feed, look.catalog.resolve(plan.selector), plan.recipe);
      return this.#peeked;
    } catch (error) {
      // Its own status says what is wrong; what it declared before still counts.
      return asProblem(error, "FetchFailed").reason === "FetchFailed" ? "unknown" : undefined;
    }
  }

  /** What this Subscription would have declared at an earlier revision of `other`, if the two follow one branch. */
  async hindsight(other: Tracker, revision: string): Promise<RenderedRevision | undefined> {
    const { plan } = this.#upstream;
    const followsSame =
      this.#sharesRepositoryWith(other) && toJson(plan?.selector) === toJson(other.#upstream.plan?.selector);
    return plan && followsSame ? this.restore(toJson({ revision, recipe: plan.recipe })) : undefined;
  }

  /** Renders an earlier candidate again from its `source`. Undefined if that cannot be done at present. */
  async restore(source: string): Promise<RenderedRevision | undefined> {
    for (const feed of this.#upstream.feeds) {
      try {
        const { revision, recipe } = JSON.parse(source) as { revision: string; recipe: RenderSpec };
        const rendering = await this.rendererFor(recipe).render(await feed.open(revision));
        if (!rendering.problem) return { revision, recipe, rendering, source };
      } catch {
        // The other Channel may have it.
      }
    }
    return undefined;
  }

  /** The files of a revision that this tracker has read. */
  async open(revision: string): Promise<FileTree> {
    const [feed] = this.#upstream.feeds;
    if (!feed) throw new Problem("FetchFailed", "the Channel cannot be read at present");
    return feed.open(revision);
  }

  rendererFor(recipe: RenderSpec): Renderer {
    return new Renderer(recipe, this.#options.environment);
  }

  stop(): void {
    this.#isDue = false;
    this.#abort.abort();
    this.#cancelRetry?.();
    this.#upstream.close();
  }

  #sharesRepositoryWith(other: Tracker): boolean {
    return this.#upstream.plan?.primary.route.repository === other.#upstream.plan?.primary.route.repository;
  }

  /** Just after a restart only the status knows it. */
  #appliedRevision(): string | undefined {
    return this.#options.enforcedRevision() ?? this.#subscription.status?.revision;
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
      const startedAt = performance.now();
      const attempt = await unlessAborted(this.#load(signal), signal).catch(() => undefined);
      if (!attempt || signal.aborted) continue;
      if (this.#upstream.plan?.primary.route.type === "Git") this.#options.onPull?.(!attempt.candidate, startedAt);
      this.attempt = attempt;
      this.isOutdated = false;
      this.#planRetry(attempt.problem);
      if (this.#isDue) this.#options.onAttempt();
    }
    this.#loading = undefined;
    if (!this.#abort.signal.aborted) this.#options.onAttempt();
  }

  async #load(signal: AbortSignal): Promise<ReadResult> {
    const plan = await this.#upstream.replan(this.#subscription, signal).catch((error: unknown) => {
      return asProblem(error, "FetchFailed");
    });
    if (plan instanceof Problem) return { problem: plan };
    const attempt = await this.#read("primary", plan.primary, plan, signal);
    signal.throwIfAborted();
    // A primary that answers is believed, even when it says that the branch or the path is gone.
    if (!plan.secondary || attempt.problem?.reason !== "FetchFailed") {
      this.#upstream.leave("secondary");
      this.#isOnSecondary = false;
      return attempt;
    }

    const fallback = await this.#read("secondary", plan.secondary, plan, signal);
    const failure = `${attempt.problem.message}. Secondary Channel ${plan.secondary.channel}`;
    if (!fallback.candidate)
      return { ...attempt, problem: new Problem("FetchFailed", `${failure}: ${messageOf(fallback.problem)}`) };
    if (!this.#isOnSecondary) this.#options.onFallback?.(`${failure} is read instead`);
    this.#isOnSecondary = true;
    return fallback;
  }

  async #read(
    role: "primary" | "secondary",
    leg: ChannelBinding,
    plan: ResolvedSource,
    signal: AbortSignal,
  ): Promise<ReadResult> {
    const { selector, recipe } = plan;
    let revision: string | undefined;
    try {
      signal.throwIfAborted();
      const feed = this.#upstream.join(role, leg);
      const look = await feed.refresh(this.#freshSince);
      signal.throwIfAborted();
      this.#look = look;
      if (look.problem) throw look.problem;
      revision = look.catalog.resolve(selector);
      this.#reading = revision;
      const applied = this.#appliedRevision();
      if (role === "secondary" && applied && !selector.commit && !selector.tag)
        await checkNotBehind(feed, revision, this.#upstream.feeds, applied);
      const candidate = await this.#render(feed, revision, recipe, signal);
      return { revision, candidate, problem: candidate.rendering.problem };
    } catch (error) {
      return { revision, problem: asProblem(error, "FetchFailed") };
    }
  }

  async #render(feed: Feed, revision: string, recipe: RenderSpec, signal?: AbortSignal): Promise<RenderedRevision> {
    const source = toJson({ revision, recipe });
    const known = [this.attempt?.candidate, this.#peeked].find((candidate) => candidate?.source === source);
    if (known && !dependsOnCluster(known.rendering)) return known;
    if (this.#renderer?.recipe !== toJson(recipe))
      this.#renderer = { recipe: toJson(recipe), renderer: this.rendererFor(recipe) };
    const { renderer } = this.#renderer;
    const rendering = await renderer.render(await feed.open(revision), signal);
    // To those who sync, another Candidate means that there is work to do.
    return known && isDeepStrictEqual({ ...known.rendering }, { ...rendering })
      ? known
      : { revision, recipe, source, rendering };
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
