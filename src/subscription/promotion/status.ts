import { toConditions } from "../../api/conditions.ts";
import { isPaused } from "../../api/keys.ts";
import type { HealthyRevision } from "../../api/promotion.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import { judgeStatus } from "../../verdict/subscription.ts";
import type { DeliveryResult } from "../destination.ts";
import { isRolledBack } from "../source/pin.ts";
import { conditionsOf, type Summary } from "../status/conditions.ts";
import { nextHealthyRevisions, withoutSoaking } from "./healthy-revisions.ts";

/** A Subscription's `status.healthyRevisions`. */
export function healthyRevisionsOf(
  subscription: Subscription,
  { result, lastChange, soaks = [] }: Summary,
  previous: SubscriptionState | undefined,
  now: number,
): HealthyRevision[] | undefined {
  const { healthyRevisions: before = [], history: earlier = [] } = previous ?? {};
  const listed = (entries: HealthyRevision[]): typeof entries | undefined => (entries.length > 0 ? entries : undefined);
  if (isPaused(subscription)) return listed(withoutSoaking(before));
  const hasNoChange = lastChange !== undefined && lastChange.revision === previous?.lastChange?.revision;
  if (!result || (hasNoChange && awaitsReports(result))) return listed(before);

  // While a change waits for the time window, the clusters still run the revision before it.
  const isWaiting = result.failure?.reason === "Blocked";
  const revision = isWaiting ? before.find(({ superseded }) => !superseded)?.revision : result.revision;
  if (!revision) return listed(withoutSoaking(before));
  const isFine = isHealthy(isWaiting ? { ...result, failure: undefined } : result, subscription, now);
  // The digest reads every object's record, so it is worked out again only for a follower's sake.
  const needsContent = isFine && !isWaiting && (soaks.length > 0 || revision !== before[0]?.revision);
  const observation = {
    revision,
    isHealthy: isFine,
    content: needsContent ? result.content?.digest() : undefined,
    isRollback: isRolledBack(subscription) || earlier.slice(1).some((entry) => entry.revision === revision),
  };
  // A commit that changes nothing has the objects of the revisions that were soaking, so they fail with it.
  const standing = !isFine && hasNoChange ? withoutSoaking(before) : before;
  return listed(nextHealthyRevisions(standing, observation, soaks, now));
}

/** After a request for a sync, health is not known until the agents have answered. That is no break in the soak. */
function awaitsReports({ failure, health }: DeliveryResult): boolean {
  return failure?.reason === "RollingOut" && (health?.reason === "Progressing" || health?.reason === "Healthy");
}

/** The verdict on the revision in force alone. A newer one that cannot be read, or drift, says nothing against it. */
function isHealthy(result: DeliveryResult, { metadata }: Subscription, now: number): boolean {
  const updates = conditionsOf({ result: { ...result, drifted: undefined } }, metadata);
  return judgeStatus({ conditions: toConditions(updates, undefined, metadata.generation, now) }).state === "healthy";
}
