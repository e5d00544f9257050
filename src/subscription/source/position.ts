import { isObjectId } from "../../channel/git/refs.ts";
import type { Feed } from "../../channel/poller.ts";
import type { Selector } from "../../channel/source.ts";
import { orderInSource } from "../promotion/order.ts";
import type { SourceSpec } from "./source-spec.ts";

/** How far a Subscription has read. Another one on the same repository can be asked what it declares there. */
export interface SourcePosition {
  readonly repository: string;
  readonly selector: Selector;
  readonly revision: string | undefined;
  /** When the refs were last checked, on the scale of `performance.now()`. */
  readonly checkedAt: number;
}

/**
 * The revision that a Subscription will have once it has come as far as another. A promoted one is taken to reach any
 * later commit, or a file that moves to it would be deleted by whichever was promoted first.
 */
export async function revisionAt(
  { revision, checkedAt }: SourcePosition,
  { selector, promotion }: SourceSpec,
  feed: Feed,
): Promise<string | undefined> {
  const commit = revision && isObjectId(revision) ? revision : undefined;
  if (promotion === "awaited") return commit;
  if (promotion && commit && selector.commit && commit !== selector.commit)
    if ((await orderInSource(commit, selector.commit, feed.open)) === "newer") return commit;
  const poll = await feed.peek(checkedAt);
  if (poll.problem) throw poll.problem;
  return selector.revision ?? poll.catalog.resolve(selector);
}
