import type { Channel } from "../../api/channel.ts";
import { toJson } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import type { Snapshot } from "../../channel/source.ts";
import { backoffDelay, type Cancel, type Clock } from "../../kube/clock.ts";
import { unlessAborted } from "../../kube/concurrency.ts";
import type { Rights } from "../ownership/trust.ts";
import type { RenderEnvironment } from "../render/environment.ts";
import type { RenderSpec } from "../render/render-spec.ts";
import type { Renderer } from "../render/renderer.ts";
import { revisionAt, type SourcePosition } from "./position.ts";
import { type RenderedRevision, sourceOf } from "./rendered-revision.ts";
import { RevisionRenderer } from "./revision-renderer.ts";
import { type ReadResult, SourceReader } from "./source-reader.ts";
import { Upstream, type UpstreamOptions } from "./upstream.ts";
import { WatchedObjects } from "./watched-objects.ts";

export type { ReadResult, RenderedRevision };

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

/**
 * Decides when one Subscription's source is read, and holds the newest result. It works apart from syncing, so slow Git
 * holds up no sync.
 */
export class Tracker {
  attempt: ReadResult | undefined;
  /** The Subscription or its Channel has changed since `attempt`, which therefore must not be acted on. */
  isOutdated = true;
  readonly objects: WatchedObjects;
  readonly #options: TrackerOptions;
  readonly #upstream: Upstream;
  readonly #renderer: RevisionRenderer;
  readonly #reader: SourceReader;
  #subscription!: Subscription;
  #peeked: RenderedRevision | undefined;
  #loading: Promise<void> | undefined;
  #isDue = false;
  /** The cluster's kinds have changed since the newest read began. */
  #hasNewKinds = false;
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
        [this.#appliedRevision(), this.attempt?.revision, this.#reader.revision].filter((each) => each !== undefined),
      onChange: () => this.#reload(),
      onOutdated: () => this.follow(this.#subscription),
    });
    const held = (): (RenderedRevision | undefined)[] => [this.attempt?.rendered, this.#peeked];
    this.#renderer = new RevisionRenderer(options.environment, this.objects, held);
    this.#reader = new SourceReader(this.#upstream, this.#renderer, {
      appliedRevision: () => this.#appliedRevision(),
      onFallback: (message) => options.onFallback?.(message),
    });
  }

  get isLoading(): boolean {
    return this.#loading !== undefined;
  }

  get position(): SourcePosition | undefined {
    const { resolved } = this.#upstream;
    const { checkedAt } = this.#reader;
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
    this.#reader.freshSince = performance.now();
    this.#failures = 0;
    this.isOutdated = true;
    this.objects.renew();
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#reload();
  }

  /** Renders the same revision for the cluster as it is now. It checks no ref, and is free unless a chart asks about the cluster. */
  renderAgain(): void {
    this.#hasNewKinds = true;
    // A read that is under way decides at its end, when it is known whether a chart asked.
    if (!this.isLoading && !this.#abort.signal.aborted && this.#isRenderedForOldKinds) this.#reload();
  }

  /** Whether it already goes by this very version of the Channel. */
  hasRead(channel: Channel): boolean {
    return this.#upstream.hasRead(channel);
  }

  async settled(): Promise<void> {
    await this.#loading;
  }

  /** What it renders as far as `position`, if that is its newest revision and is known without reading anything. */
  renderedAt(position: SourcePosition | undefined): RenderedRevision | undefined {
    const { resolved, repository } = this.#upstream;
    const { rendered, problem } = this.attempt ?? {};
    if (this.isLoading || this.isOutdated || problem || resolved?.secondary || resolved?.promotion) return undefined;
    const isBehind = position && position.repository === repository && this.#reader.checkedAt < position.checkedAt;
    return isBehind || rendered?.rendering.dependsOnCluster ? undefined : rendered;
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
      this.#peeked = revision ? await this.#renderer.render(feed, revision, resolved.spec) : undefined;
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
  restore(source: string): Promise<RenderedRevision | undefined> {
    return this.#renderer.restore(this.#upstream.feeds, source);
  }

  /** The files of a revision that this tracker has read. */
  async open(revision: string): Promise<Snapshot> {
    const [feed] = this.#upstream.feeds;
    if (!feed) throw new Problem("FetchFailed", "the Channel cannot be read at present");
    return feed.open(revision);
  }

  rendererFor(spec: RenderSpec): Renderer {
    return this.#renderer.rendererFor(spec);
  }

  stop(): void {
    this.#isDue = false;
    this.#abort.abort();
    this.#cancelRetry?.();
    this.#upstream.close();
    this.objects.stop();
  }

  get #isRenderedForOldKinds(): boolean {
    return this.#hasNewKinds && this.attempt?.rendered?.rendering.dependsOnCluster === true;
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
      this.#hasNewKinds = false;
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
      if (this.#isRenderedForOldKinds) this.#reload();
      if (this.#isDue) this.#options.onAttempt();
    }
    this.#loading = undefined;
    if (!this.#abort.signal.aborted) this.#options.onAttempt();
  }

  async #load(signal: AbortSignal): Promise<ReadResult> {
    const resolved =
      (!this.isOutdated && this.#upstream.resolved) ||
      (await this.#upstream.resolve(this.#subscription, signal).catch((error) => asProblem(error, "FetchFailed")));
    return resolved instanceof Problem ? { problem: resolved } : this.#reader.read(resolved, signal);
  }

  /** Only a failure to read may pass by itself. Anything else waits for a commit or an edit. */
  #scheduleRetry(problem: Problem | undefined): void {
    this.#cancelRetry?.();
    const mayPass = problem?.reason === "FetchFailed" || problem?.reason === "DiscoveryIncomplete";
    this.#failures = mayPass ? this.#failures + 1 : 0;
    if (this.#failures === 0) return;
    const failedAt = performance.now();
    this.#cancelRetry = this.#options.clock.after(backoffDelay(retryBackoff, this.#failures), () => {
      this.#reader.freshSince = failedAt;
      this.#reload();
    });
  }
}
