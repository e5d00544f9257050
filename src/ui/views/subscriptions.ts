import { isPaused } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { SubscriptionStatus } from "../../api/subscription-status.ts";
import { count, shortRevision } from "../../api/text.ts";
import type { Standby } from "../../subscription/image-sets/switch-plan.ts";
import { hasLostFields, heldDeletionsIn, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { isRolledBack } from "../../subscription/source/pin.ts";
import { previousGood } from "../../subscription/status/history.ts";
import { subscriptionScope, unlessSilent } from "../../verdict/hub.ts";
import { judgeSubscription } from "../../verdict/subscription.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import type { Alert, Remedy } from "../model.ts";
import type { ViewContext } from "./hub.ts";
import { approvalAlerts } from "./promotions.ts";
import type { Suggest } from "./remedies.ts";
import { alertOf, judged, type ReasonLabels } from "./verdicts.ts";

/** Restores the status fields that OCM's own CRD drops. The copies are annotations, which no schema has checked. */
export function withStatusCopies(stored: Subscription, details: SubscriptionStatus | undefined): Subscription {
  if (!hasLostFields(stored.status)) return stored;
  try {
    const { statuses: _long, ...whole } = withWholeStatus(stored, details).status ?? {};
    const status = subscriptions.schema.shape.status.parse({ ...whole, heldDeletions: heldDeletionsIn(details) });
    return { ...stored, status };
  } catch {
    return stored;
  }
}

export const subscriptionLabels: ReasonLabels = {
  Applied: "Healthy",
  Blocked: "Window closed",
  ClustersUnreachable: "Unreachable",
  NotObserved: "Not synced",
  NotAssessed: "Health unknown",
  DeletionStuck: "Stuck in Deleting",
  WaitingForCrd: "Waiting for a CRD",
};
const channelReasons: ReadonlySet<string> = new Set<Reason>([
  "FetchFailed",
  "ChannelForbidden",
  "ChannelNotFound",
  "InvalidChannel",
  "UnsupportedChannel",
]);
/** These have alerts of their own, which a failure does not hide, or need none. */
const withoutAlert: ReadonlySet<string> = new Set<Reason>([
  "DeletionsHeld",
  "AwaitingApproval",
  "Blocked",
  "HubSilent",
  "HubStopped",
]);
/** The failure is one of the objects that were rendered, so the commit that changed them is the suspect. */
const objectReasons: ReadonlySet<string> = new Set<Reason>([
  "RolloutHalted",
  "RolledBack",
  "Unhealthy",
  "ApplyFailed",
  "PropagationFailed",
]);

export function verdictOn(subscription: Subscription, { now, hubFor }: ViewContext): Verdict {
  return unlessSilent(judgeSubscription(subscription, now), hubFor(subscriptionScope(subscription)));
}

export function subscriptionAlerts(
  subscription: Subscription,
  standby: Standby | undefined,
  context: ViewContext,
): Alert[] {
  const { metadata, status = {} } = subscription;
  const { suggest } = context;
  const key = fullName(metadata);
  const verdict = verdictOn(subscription, context);
  const about = (topic: string) =>
    ({ id: `Subscription ${key} ${topic}`, kind: "Subscription", subjects: [key] }) as const;
  const alerts = withoutAlert.has(verdict.reason)
    ? []
    : alertOf(verdict, "Subscription", key, {
        title: judged(verdict, subscriptionLabels).label,
        commit: objectReasons.has(verdict.reason) ? status.lastChange : undefined,
        progress: status.clusters && { done: status.clusters.healthy, total: status.clusters.total },
        remedies: remediesFor(subscription, verdict, standby, suggest),
        ...(standby &&
          verdict.state === "suspended" && {
            title: "Standby channel",
            message: `it is paused because ${standby.active} brings the image sets`,
          }),
      });
  alerts.push(...approvalAlerts(subscription, suggest));
  if (status.heldDeletions) {
    const { count: amount, objects, omitted = 0, revision } = status.heldDeletions;
    const shown = objects.slice(0, 3);
    // A line stands for one object on all its clusters, whereas `amount` counts it once for each.
    const hidden = objects.length + omitted - shown.length;
    const rest = hidden > 0 ? ` and ${hidden} more` : "";
    alerts.push({
      ...about("held"),
      urgency: "decision",
      title: `${count(amount, "deletion")} held`,
      message: `${shortRevision(revision)} would delete ${shown.join(", ")}${rest}`,
      since: verdict.reason === "DeletionsHeld" ? verdict.since : undefined,
      commit: status.lastChange?.revision === revision ? status.lastChange : undefined,
      remedies: suggest("Review and release")`fleetsync approve ${key} --revision=${shortRevision(revision)}`,
    });
  }
  if (isRolledBack(subscription)) {
    alerts.push({
      ...about("pin"),
      urgency: "notice",
      title: "Pinned by a rollback",
      message: "new commits are not followed",
      remedies: suggest("Follow them again")`fleetsync rollback ${key} --unpin`,
    });
  }
  return alerts;
}

function remediesFor(
  subscription: Subscription,
  { state, reason }: Verdict,
  standby: Standby | undefined,
  suggest: Suggest,
): Remedy[] {
  const { metadata, status = {} } = subscription;
  const key = fullName(metadata);
  const retry = suggest("Once fixed, retry")`fleetsync sync ${key} --wait`;
  const inspect = suggest("See its objects")`fleetsync status ${key}`;
  const doctor = suggest("Find the cause")`fleetsync doctor`;
  const rollback = previousGood(status)
    ? [
        ...suggest("Preview a rollback")`fleetsync rollback ${key} --dry-run`,
        ...suggest("Roll back")`fleetsync rollback ${key}`,
      ]
    : [];
  if (state === "progressing") return [];
  if (metadata.deletionTimestamp) return inspect;
  if (standby) return suggest("Switch to it")`fleetsync imagesets switch ${standby.channel} --from=${standby.active}`;
  if (isPaused(subscription))
    return [
      ...(objectReasons.has(reason) ? rollback : []),
      ...suggest(state === "failed" ? "Once fixed, resume" : "Resume")`fleetsync resume ${key}`,
    ];
  if (reason === "Drifted") return suggest("Repair once")`fleetsync sync ${key} --wait`;
  if (reason === "Unhealthy") return [...inspect, ...rollback];
  if (reason === "NoStatus") return inspect;
  if (state === "unknown") return doctor;
  if (reason === "NoClusters" || reason === "ClusterDenied")
    return suggest("See the clusters")`fleetsync clusters list`;
  if (channelReasons.has(reason)) return [...doctor, ...retry];
  return reason === "RolloutHalted" ? [...rollback, ...retry] : retry;
}
