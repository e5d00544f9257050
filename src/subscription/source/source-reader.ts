import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import { checkNotBehind } from "./mirror.ts";
import type { RenderedRevision } from "./rendered-revision.ts";
import type { RevisionRenderer } from "./revision-renderer.ts";
import type { ChannelBinding, ResolvedSource, Role, Upstream } from "./upstream.ts";

/** The result of reading a Subscription's source. With a problem, `rendered` is only the part that could be read. */
export interface ReadResult {
  readonly revision?: string;
  readonly rendered?: RenderedRevision;
  readonly problem?: Problem;
}

interface SourceReaderOptions {
  appliedRevision(): string | undefined;
  onFallback?(message: string): void;
}

/** Reads a Subscription's newest revision from its Channel or, while that is out of reach, from the secondary one. */
export class SourceReader {
  /** No earlier check of the refs will do. Both times are on the scale of `performance.now()`. */
  freshSince = 0;
  checkedAt = 0;
  /** The revision that is being fetched or rendered. */
  revision: string | undefined;
  readonly #upstream: Upstream;
  readonly #renderer: RevisionRenderer;
  readonly #options: SourceReaderOptions;
  #isOnSecondary = false;

  constructor(upstream: Upstream, renderer: RevisionRenderer, options: SourceReaderOptions) {
    this.#upstream = upstream;
    this.#renderer = renderer;
    this.#options = options;
  }

  async read(resolved: ResolvedSource, signal: AbortSignal): Promise<ReadResult> {
    if (resolved.promotion === "awaited") {
      // Others may ask what it will declare.
      this.#upstream.open("primary", resolved.primary);
      return { problem: new Problem("AwaitingPromotion", "nothing has been promoted yet") };
    }
    const attempt = await this.#readChannel("primary", resolved.primary, resolved, signal);
    signal.throwIfAborted();
    // A primary that answers is believed, even when it says that the branch or the path is gone.
    if (!resolved.secondary || attempt.problem?.reason !== "FetchFailed") {
      this.#upstream.release("secondary");
      this.#isOnSecondary = false;
      return attempt;
    }

    const fallback = await this.#readChannel("secondary", resolved.secondary, resolved, signal);
    const failure = `${attempt.problem.message}. Secondary Channel ${resolved.secondary.channel}`;
    if (!fallback.rendered)
      return { ...attempt, problem: new Problem("FetchFailed", `${failure}: ${messageOf(fallback.problem)}`) };
    if (!this.#isOnSecondary) this.#options.onFallback?.(`${failure} is read instead`);
    this.#isOnSecondary = true;
    return fallback;
  }

  async #readChannel(
    role: Role,
    binding: ChannelBinding,
    resolved: ResolvedSource,
    signal: AbortSignal,
  ): Promise<ReadResult> {
    const { selector, spec } = resolved;
    let revision: string | undefined;
    try {
      signal.throwIfAborted();
      const feed = this.#upstream.open(role, binding);
      const poll = await feed.refresh(this.freshSince);
      signal.throwIfAborted();
      this.checkedAt = poll.startedAt;
      if (poll.problem) throw poll.problem;
      revision = selector.revision ?? poll.catalog.resolve(selector);
      this.revision = revision;
      // A rendering that is already known may date from before the Channel asked for these signatures.
      if (binding.route.verifies) await feed.open(revision);
      const applied = this.#options.appliedRevision();
      if (role === "secondary" && applied && !selector.commit && !selector.tag)
        await checkNotBehind(feed, revision, this.#upstream.feeds, applied);
      const rendered = await this.#renderer.render(feed, revision, spec, signal);
      return { revision, rendered, problem: rendered.rendering.problem };
    } catch (error) {
      return { revision, problem: asProblem(error, "FetchFailed") };
    }
  }
}
