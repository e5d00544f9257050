import type { Channel } from "../../api/channel.ts";
import { findCondition } from "../../api/conditions.ts";
import type { CommitStatus } from "../../api/notifier.ts";
import type { Subscription } from "../../api/subscription.ts";
import { addressIn, describeAddress } from "../../channel/address.ts";
import { typeOf } from "../../channel/route.ts";
import type { VerdictState } from "../../verdict/verdict.ts";
import type { Explanation } from "./changes.ts";
import { judgeDelivery } from "./subscription-topics.ts";

const states: Record<VerdictState, CommitStatus["state"]> = {
  failed: "failure",
  waiting: "waiting",
  unknown: "pending",
  progressing: "pending",
  suspended: "pending",
  healthy: "success",
};

/** With these, the revision may be only what the Subscription asks for, in a repository that it cannot read. */
const unreadReasons = new Set([
  "ChannelForbidden",
  "ChannelNotFound",
  "FetchFailed",
  "InvalidChannel",
  "InvalidSubscription",
  "InvalidTimeWindow",
  "NoPlacement",
  "Paused",
  "RevisionNotFound",
]);

/** The status of the newest commit that a Subscription has read from its Git Channel, if it has read one. Pure. */
export function commitStatusOf(
  subscription: Subscription,
  channel: Channel | undefined,
  now: number,
): (Explanation & { commit: CommitStatus }) | undefined {
  const { metadata, status = {} } = subscription;
  const { attemptedRevision: sha = "", revision } = status;
  const address = channel && typeOf(channel) === "Git" ? addressIn(channel.spec.pathname) : undefined;
  if (!address || address.type === "local" || !/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(sha)) return undefined;
  const ready = findCondition(status.conditions, "Ready");
  const isCurrent = ready && ready.observedGeneration === metadata.generation && !metadata.deletionTimestamp;
  if (!isCurrent || unreadReasons.has(ready.reason)) return undefined;

  const { state, reason, message } = judgeDelivery(subscription, now);
  if (reason === "Paused" || (state === "healthy" && revision !== sha)) return undefined;
  return { commit: { repository: describeAddress(address), sha, state: states[state] }, reason, message };
}
