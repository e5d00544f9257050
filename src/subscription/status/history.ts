import { timestamp } from "../../api/conditions.ts";
import type { SubscriptionState } from "../../api/subscription.ts";

export type History = NonNullable<SubscriptionState["history"]>;

const longest = 10;

/**
 * The history once `revision` has proved good. A revision with the objects of an earlier one takes its place, and
 * drops what came between, so that each rollback goes one real change further back.
 */
export function withGoodRevision(history: History, revision: string, contentOf: () => string, now: number): History {
  if (history[0]?.revision === revision) return history;
  const content = contentOf();
  const same = history.findIndex((entry) => entry.content === content || entry.revision === revision);
  const since = same === 0 ? (history[0]?.since ?? timestamp(now)) : timestamp(now);
  return [{ revision, content, since }, ...history.slice(same + 1)].slice(0, longest);
}

/** The newest good revision before the one that the Subscription follows now. */
export function previousGood({ history = [], attemptedRevision }: SubscriptionState): History[number] | undefined {
  return history[history.findIndex(({ revision }) => revision === attemptedRevision) + 1];
}
