import type { HealthyRevision } from "../../api/promotion.ts";

/**
 * The soak clock. The upstream keeps it, and confirms each soak's end itself. So no revision is promoted on a stale
 * status, as when the upstream's shard is down, and no two processes' clocks are compared.
 */

/** What one reconcile found of the revision in force. */
export interface HealthObservation {
  readonly revision: string;
  /** It is applied and healthy on every cluster, and there is at least one. */
  readonly isHealthy: boolean;
  /** A digest of its objects, if they have been worked out. Revisions with the same objects soak together. */
  readonly content: string | undefined;
  /** The Subscription has gone back to it, so what came since is in doubt. */
  readonly isRollback: boolean;
}

const longest = 10;

export function healthyFor({ since, until }: HealthyRevision): number {
  return Date.parse(until) - Date.parse(since);
}

/** `soaks` are those of the Subscriptions that are promoted from this one. */
export function nextHealthyRevisions(
  before: readonly HealthyRevision[],
  { revision, isHealthy, content, isRollback }: HealthObservation,
  soaks: readonly number[],
  now: number,
): HealthyRevision[] {
  const until = new Date(now).toISOString();
  const fresh = { revision, since: until, until, ...(content && { content }) };
  const [last] = before;
  const confirm = (entry: HealthyRevision): HealthyRevision =>
    (soakEnds(entry, soaks)[0] ?? Infinity) <= now ? { ...entry, until } : entry;
  if (last?.revision === revision && !last.superseded) {
    if (!isHealthy) return withoutSoaking(before);
    // Another path or other values have made other objects of the revision, and those have not soaked.
    if (content && last.content && content !== last.content) return [fresh, ...withoutSoaking(before)];
    return before.map(confirm).with(0, { ...fresh, ...confirm(last) });
  }

  const goesBack = isRollback || before.slice(1).some((entry) => entry.revision === revision);
  const soaksOn = isHealthy && content !== undefined && content === last?.content;
  const earlier = (goesBack ? [] : before)
    .filter((entry) => entry.revision !== revision)
    .map((entry) => {
      if (entry.superseded) return entry;
      // `until` stays, since the hub may have been away, and this revision may be the fix for what it missed.
      return soaksOn ? confirm(entry) : { ...entry, superseded: true };
    });
  return isHealthy ? capped([fresh, ...earlier], Math.max(0, ...soaks)) : earlier;
}

/** What is left when the revision in force is not healthy, or is no longer watched. */
export function withoutSoaking(entries: readonly HealthyRevision[]): HealthyRevision[] {
  return entries.filter(({ superseded }) => superseded);
}

/** When the upstream must look again, to confirm a soak. One that is overdue waits for news from the clusters. */
export function nextSoakEnd(
  entries: readonly HealthyRevision[],
  soaks: readonly number[],
  now: number,
): number | undefined {
  const ends = entries.flatMap((entry) => soakEnds(entry, soaks)).filter((end) => end > now);
  return ends.length > 0 ? Math.min(...ends) : undefined;
}

function soakEnds(entry: HealthyRevision, soaks: readonly number[]): number[] {
  const pending = entry.superseded ? [] : soaks.filter((soak) => soak > healthyFor(entry));
  return pending.map((soak) => Date.parse(entry.since) + soak).sort((a, b) => a - b);
}

/** To drop the oldest would let a stream of commits push out each revision before its soak ended. */
function capped(entries: HealthyRevision[], longestSoak: number): HealthyRevision[] {
  if (entries.length <= longest) return entries;
  const needless = entries.findLastIndex((entry, index) => {
    const serves = entry.superseded ? Math.min(healthyFor(entry), longestSoak) : longestSoak;
    return entries.slice(0, index).some((newer) => healthyFor(newer) >= serves);
  });
  return entries.toSpliced(Math.max(needless, 1), 1);
}
