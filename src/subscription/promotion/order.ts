import type { SubscriptionState } from "../../api/subscription.ts";
import { commitsSince, type OpenRevision, readCommit } from "../../channel/git/history.ts";
import { isObjectId } from "../../channel/git/refs.ts";
import { Version } from "../../manifest/helm-version.ts";

/** Whether a candidate comes after the revision that a Subscription has. Only one that does is promoted unasked. */

export type RevisionOrder = "newer" | "older" | "unknown";

/** By the source alone. It throws if a candidate commit cannot be read. */
export function orderInSource(candidate: string, current: string, open: OpenRevision): Promise<RevisionOrder> {
  const areCommits = isObjectId(candidate) && isObjectId(current);
  return areCommits ? orderOfCommits(candidate, current, open) : Promise.resolve(orderOfVersions(candidate, current));
}

/** By date, and by descent where the dates tie, as they are in whole seconds. */
async function orderOfCommits(candidate: string, current: string, open: OpenRevision): Promise<RevisionOrder> {
  const start = await readCommit(candidate, open);
  const base = await readCommit(current, open).catch(() => undefined);
  if (!start || !base) return "unknown";
  return start.committedAt > base.committedAt || (await commitsSince(base, start, open)).reachesBase
    ? "newer"
    : "older";
}

function orderOfVersions(candidate: string, current: string): RevisionOrder {
  const digest = /sha256:\w+$/.exec(candidate)?.[0];
  if (digest && current.endsWith(digest)) return "newer";
  const before = versionsIn(current);
  const steps = [...versionsIn(candidate)].map(([name, version]) => {
    const other = before.get(name);
    return other ? version.compare(other) : 0;
  });
  if (steps.some((step) => step < 0)) return "older";
  return steps.some((step) => step > 0) ? "newer" : "unknown";
}

/** By chart. An artifact's tag counts if it is a whole version, under the empty name. */
function versionsIn(revision: string): Map<string, Version> {
  return new Map(
    revision.split(",").flatMap((pin) => {
      const [, name = "", text = ""] = /^(?:([^:@]+):)?(v?\d+\.\d+\.\d+[^@]*)/.exec(pin) ?? [];
      const version = Version.parse(text);
      return version ? [[name, version]] : [];
    }),
  );
}

/** For revisions that have no order of their own, such as two digests of one tag: by which was seen first. */
export function orderInTime(
  candidate: string,
  current: string,
  own: SubscriptionState,
  upstream: SubscriptionState,
): RevisionOrder {
  const indexIn = (entries: readonly { revision: string }[] = [], revision: string): number =>
    entries.findIndex((entry) => entry.revision === revision);
  if (indexIn(own.history, candidate) > indexIn(own.history, current) && indexIn(own.history, current) >= 0)
    return "older";
  const { healthyRevisions: healthy = [] } = upstream;
  const [at, currentAt] = [indexIn(healthy, candidate), indexIn(healthy, current)];
  if (currentAt >= 0) return at < currentAt ? "newer" : "older";
  const arrived = own.history?.find(({ revision }) => revision === current)?.since;
  if (!arrived) return "newer";
  return Date.parse(healthy[at]?.since ?? "") >= Date.parse(arrived) ? "newer" : "unknown";
}
