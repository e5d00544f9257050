import { isDeepStrictEqual } from "node:util";
import { toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import type { Commit, Subscription } from "../../api/subscription.ts";
import type { Feed, PollResult } from "../../channel/poller.ts";
import type { Snapshot } from "../../channel/source.ts";
import { backoffDelay, type Cancel, type Clock } from "../../kube/clock.ts";
import { unlessAborted } from "../../kube/concurrency.ts";
import type { Rights } from "../ownership/trust.ts";
import type { RenderEnvironment } from "../render/environment.ts";
import type { RenderSpec } from "../render/render-spec.ts";
import { Renderer } from "../render/renderer.ts";
import type { Rendering } from "../render/rendering.ts";
import { checkNotBehind } from "./mirror.ts";
import { revisionAt, type SourcePosition } from "./position.ts";
import { RenderOrder } from "./render-order.ts";
import { type ChannelBinding, type ResolvedSource, Upstream, type UpstreamOptions } from "./upstream.ts";
import { WatchedObjects } from "./watched-objects.ts";

/** One revision, rendered. */
export interface RenderedRevision {
  readonly revision: string;
  /** Present for a commit that was just read. */
  readonly commit?: Pick<Commit, "subject" | "author"> & { readonly parents: readonly string[] };
  readonly spec: RenderSpec;
  readonly rendering: Rendering;
  /** The revision and the spec as JSON. The inventory stores it, to render the same again after a restart. */
  readonly source: string;
}

/** The result of reading a Subscription's source. With a problem, `rendered` is only the part that could be read. */
export interface ReadResult {
  readonly revision?: string;
  readonly rendered?: RenderedRevision;
  readonly problem?: Problem;
}

/** The key `recipe` is stored and hashed, so it cannot be renamed. */
function sourceOf(revision: string, spec: RenderSpec): string {
  return toJson({ revision, recipe: spec });
}

/** The same spec at another revision. */
export function sourceAt(source: string, revision: string): string {
  return sourceOf(revision, (JSON.parse(source) as { recipe: RenderSpec }).recipe);
}

export function revisionInSource(source: string | undefined): string | undefined {
  return source && (JSON.parse(source) as { revision: string }).revision;
}

function syncRequestOf(subscription: Subscription | undefined): string | undefined {
  return subscription?.metadata.annotations?.[annotations.manualRefreshTime];
}

export interface TrackerOptions extends UpstreamOptions {
  readonly clock: Clock;
  readonly environment: RenderEnvironment;
  /** The revision that the cluster is being held to, which the cache must keep. */
  enforcedRevision(): string | undefined;
  /** Without rights, renders read the namespace as the controller. */
  rights?(): Rights;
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
  readonly objects: WatchedObjects;
  readonly #options: TrackerOptions;
  /** The generation of `objects` that each was rendered with. */
  readonly #generations = new WeakMap<RenderedRevision, number>();
  readonly #upstream: Upstream;
  readonly #order = new RenderOrder();
  #subscription!: Subscription;
  /** The revision that is being fetched or rendered. */
  #reading: string | undefined;
  #isOnSecondary = false;
  #renderer: { spec: string; renderer: Renderer } | undefined;
  #lastPoll: PollResult | undefined;
  #peeked: RenderedRevision | undefined;
  #freshSince = 0;
  #loading: Promise<void> | undefined;
  #isDue = false;
  #abort = new AbortController();
  #failures = 0;
  #cancelRetry: Cancel | undefined;

  constructor(options: TrackerOptions) {
    this.#options = options;
    this.objects = new WatchedObjects({
      references: (onChange) => options.sources.references(onChange),
      namespace: () => this.#subscription.metadata.namespace ?? "",
      rights: () => options.rights?.(),
      mayGet: options.environment.mayGet,
      onChange: () => this.follow(this.#subscription),
    });
    this.#upstream = new Upstream(options, {
      inUse: () =>
        [this.#appliedRevision(), this.attempt?.revision, this.#reading].filter((each) => each !== undefined),
      onChange: () => this.#reload(),
      onOutdated: () => this.follow(this.#subscription),
    });
  }

  get isLoading(): boolean {
    return this.#loading !== undefined;
  }

  get position(): SourcePosition | undefined {
    const { resolved } = this.#upstream;
    const checkedAt = this.#lastPoll?.startedAt ?? 0;
    const revision = this.attempt?.revision;
    return (
      resolved && { repository: resolved.primary.route.repository, selector: resolved.selector, revision, checkedAt }
    );
  }

  /** Starts over from the given Subscription, with a fresh check of its source. */
  follow(subscription: Subscription): void {
    if (syncRequestOf(subscription) !== syncRequestOf(this.#subscription))
      for (const feed of this.#upstream.feeds) feed.allowLogin();
    this.#subscription = subscription;
    this.#freshSince = performance.now();
    this.#failures = 0;
    this.isOutdated = true;
    this.objects.renew();
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#reload();
  }

  /** Renders the same revision for the cluster as it is now. It checks no ref, and is free unless a chart asks about the cluster. */
  renderAgain(): void {
    if (this.#abort.signal.aborted) return;
    const rendering = this.attempt?.rendered?.rendering;
    // A render that is under way may have asked already.
    if (this.isLoading || rendering?.dependsOnCluster) this.#reload();
  }

  async settled(): Promise<void> {
    await this.#loading;
  }

  /**
   * What this Subscription will render once it has read as far as `position`, if that is in its repository. Its own
   * position does not move, so a pause or a schedule is respected. `unknown` means that it cannot be rendered there.
   */
  async renderAt(position: SourcePosition | undefined): Promise<RenderedRevision | "unknown" | undefined> {
    const { resolved, feeds, repository } = this.#upstream;
    const [feed] = feeds;
    if (!position || position.repository !== repository) return undefined;
    if (!resolved || !feed) return "unknown";
    const isNew = resolved.promotion === "awaited";
    try {
      const revision = await revisionAt(position, resolved, feed);
      this.#peeked = revision ? await this.#render(feed, revision, resolved.spec) : undefined;
      return isNew && this.#peeked?.rendering.problem ? undefined : this.#peeked;
    } catch {
      // Its own status says what is wrong. Even a folder that is gone may have been renamed, with a file moved in.
      return isNew ? undefined : "unknown";
    }
  }

  /** What this Subscription would have rendered at an earlier revision, if it follows the same branch as `position`. */
  async renderEarlier(position: SourcePosition | undefined, revision: string): Promise<RenderedRevision | undefined> {
    const { resolved } = this.#upstream;
    if (!resolved || position?.repository !== resolved.primary.route.repository) return undefined;
    const followsSame = toJson(resolved.selector) === toJson(position.selector);
    return followsSame ? this.restore(sourceOf(revision, resolved.spec)) : undefined;
  }

  /** Renders an earlier revision again from its `source`. Undefined if that cannot be done at present. */
  async restore(source: string): Promise<RenderedRevision | undefined> {
    for (const feed of this.#upstream.feeds) {
      try {
        const { revision, recipe: spec } = JSON.parse(source) as { revision: string; recipe: RenderSpec };
        const rendering = await this.rendererFor(spec).render(await feed.open(revision));
        if (!rendering.problem) return { revision, spec, rendering, source };
      } catch {
        // The other Channel may have it.
      }
    }
    return undefined;
  }

  /** The files of a revision that this tracker has read. */
  async open(revision: string): Promise<Snapshot> {
    const [feed] = this.#upstream.feeds;
    if (!feed) throw new Problem("FetchFailed", "the Channel cannot be read at present");
    return feed.open(revision);
  }

  rendererFor(spec: RenderSpec): Renderer {
    return new Renderer(spec, { ...this.#options.environment, namespace: this.objects });
  }

  stop(): void {
    this.#isDue = false;
    this.#abort.abort();
    this.#cancelRetry?.();
    this.#upstream.close();
    this.objects.stop();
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
      const { primary, promotion } = this.#upstream.resolved ?? {};
      if (primary?.route.type === "Git" && promotion !== "awaited")
        this.#options.onPull?.(!attempt.rendered, startedAt);
      this.attempt = attempt;
      this.isOutdated = false;
      this.#scheduleRetry(attempt.problem);
      if (this.#isDue) this.#options.onAttempt();
    }
    this.#loading = undefined;
    if (!this.#abort.signal.aborted) this.#options.onAttempt();
  }

  async #load(signal: AbortSignal): Promise<ReadResult> {
    const resolved =
      (!this.isOutdated && this.#upstream.resolved) ||
      (await this.#upstream.resolve(this.#subscription, signal).catch((error) => asProblem(error, "FetchFailed")));
    if (resolved instanceof Problem) return { problem: resolved };
    if (resolved.promotion === "awaited") {
      // Others may ask what it will declare.
      this.#upstream.open("primary", resolved.primary);
      return { problem: new Problem("AwaitingPromotion", "nothing has been promoted yet") };
    }
    const attempt = await this.#read("primary", resolved.primary, resolved, signal);
    signal.throwIfAborted();
    // A primary that answers is believed, even when it says that the branch or the path is gone.
    if (!resolved.secondary || attempt.problem?.reason !== "FetchFailed") {
      this.#upstream.release("secondary");
      this.#isOnSecondary = false;
      return attempt;
    }

    const fallback = await this.#read("secondary", resolved.secondary, resolved, signal);
    const failure = `${attempt.problem.message}. Secondary Channel ${resolved.secondary.channel}`;
    if (!fallback.rendered)
      return { ...attempt, problem: new Problem("FetchFailed", `${failure}: ${messageOf(fallback.problem)}`) };
    if (!this.#isOnSecondary) this.#options.onFallback?.(`${failure} is read instead`);
    this.#isOnSecondary = true;
    return fallback;
  }

  async #read(
    role: "primary" | "secondary",
    binding: ChannelBinding,
    resolved: ResolvedSource,
    signal: AbortSignal,
  ): Promise<ReadResult> {
    const { selector, spec } = resolved;
    let revision: string | undefined;
    try {
      signal.throwIfAborted();
      const feed = this.#upstream.open(role, binding);
      const poll = await feed.refresh(this.#freshSince);
      signal.throwIfAborted();
      this.#lastPoll = poll;
      if (poll.problem) throw poll.problem;
      revision = selector.revision ?? poll.catalog.resolve(selector);
      this.#reading = revision;
      // A rendering that is already known may date from before the Channel asked for these signatures.
      if (binding.route.verifies) await feed.open(revision);
      const applied = this.#appliedRevision();
      if (role === "secondary" && applied && !selector.commit && !selector.tag)
        await checkNotBehind(feed, revision, this.#upstream.feeds, applied);
      const rendered = await this.#render(feed, revision, spec, signal);
      return { revision, rendered, problem: rendered.rendering.problem };
    } catch (error) {
      return { revision, problem: asProblem(error, "FetchFailed") };
    }
  }

  async #render(feed: Feed, revision: string, spec: RenderSpec, signal?: AbortSignal): Promise<RenderedRevision> {
    const source = sourceOf(revision, spec);
    const { generation } = this.objects;
    const known = [this.attempt?.rendered, this.#peeked].find(
      (rendered) => rendered?.source === source && this.#generations.get(rendered) === generation,
    );
    if (known && !known.rendering.dependsOnCluster) return known;
    if (this.#renderer?.spec !== toJson(spec))
      this.#renderer = { spec: toJson(spec), renderer: this.rendererFor(spec) };
    const { renderer } = this.#renderer;
    const snapshot = await feed.open(revision);
    if (signal) await this.#order.turnFor(snapshot, spec.path);
    const rendering = await renderer.render(snapshot, signal);
    // To those who sync, another RenderedRevision means that there is work to do.
    if (known && isDeepStrictEqual({ ...known.rendering }, { ...rendering })) return known;
    const read = snapshot.commit;
    const commit = read && { subject: read.subject, author: read.author, parents: read.parents };
    const rendered = { revision, commit, spec, source, rendering };
    this.#generations.set(rendered, generation);
    return rendered;
  }

  /** Only a failure to read may pass by itself. Anything else waits for a commit or an edit. */
  #scheduleRetry(problem: Problem | undefined): void {
    this.#cancelRetry?.();
    const mayPass = problem?.reason === "FetchFailed" || problem?.reason === "DiscoveryIncomplete";
    this.#failures = mayPass ? this.#failures + 1 : 0;
    if (this.#failures === 0) return;
    const failedAt = performance.now();
    this.#cancelRetry = this.#options.clock.after(backoffDelay(retryBackoff, this.#failures), () => {
      this.#freshSince = failedAt;
      this.#reload();
    });
  }
}
