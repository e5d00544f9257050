import { type Condition, findCondition } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import type { Reason } from "../../api/reasons.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { SubscriptionStatus } from "../../api/subscription-status.ts";
import { count, shortRevision } from "../../api/text.ts";
import { hasLostFields, heldDeletionsIn, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { severityOf } from "../../subscription/status/conditions.ts";
import { stateOf } from "../../subscription/status/display.ts";
import { previousGood } from "../../subscription/status/history.ts";
import type { Alert, Remedy, State, Tone } from "../model.ts";
import type { Suggest } from "./remedies.ts";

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

export interface SubscriptionSummary extends State {
  /** What the logic goes by. `label` is only shown. */
  readonly state: "paused" | "unsynced" | "notReady" | "unhealthy" | "drifted" | "blocked" | "progressing" | "ok";
  readonly message: string;
  /** The condition that decided it. */
  readonly cause?: Condition;
}

const labels = new Map([
  ["RolloutHalted", "Rollout halted"],
  ["RolledBack", "Rolled back"],
  ["RollingOut", "Rolling out"],
  ["DeletionsHeld", "Deletions held"],
  ["NoClusters", "No clusters"],
  ["ClustersUnreachable", "Unreachable"],
]);
const channelReasons: ReadonlySet<string> = new Set<Reason>([
  "FetchFailed",
  "ChannelForbidden",
  "ChannelNotFound",
  "InvalidChannel",
  "UnsupportedChannel",
]);
const warningReasons = new Set(["DeletionsHeld", "NoClusters", "ClustersUnreachable"]);

export function toneOfReason(reason: string): Tone {
  if (severityOf(reason) === "waiting" || reason === "Progressing") return "busy";
  return warningReasons.has(reason) ? "warn" : "bad";
}

/** What `fleetsync status` says of a Subscription, in one word. */
export function summarize(subscription: Subscription): SubscriptionSummary {
  const { ready, healthy, message } = stateOf(subscription);
  const [readiness, health, drift] = ["Ready", "Healthy", "Drifted"].map((type) =>
    findCondition(subscription.status?.conditions, type),
  );
  if (ready === "Paused")
    return { state: "paused", label: "Paused", tone: "idle", message: "nothing is written until it is resumed" };
  if (ready === "Unknown") return { state: "unsynced", label: "Not synced", tone: "warn", message };
  const reason = readiness?.reason ?? "";
  const unready = ready === "False" ? toneOfReason(reason) : undefined;
  const notReady = {
    state: "notReady" as const,
    label: labels.get(reason) ?? (unready === "bad" ? "Sync failed" : "Waiting"),
    message,
  };
  if (unready === "bad") return { ...notReady, tone: unready, cause: readiness };
  if (health?.reason === "Failed")
    return { state: "unhealthy", label: "Unhealthy", tone: "bad", message: health.message, cause: health };
  if (unready) return { ...notReady, tone: unready, cause: readiness };
  if (drift) return { state: "drifted", label: "Drifted", tone: "warn", message: drift.message, cause: drift };
  if (ready === "Blocked") return { state: "blocked", label: "Window closed", tone: "idle", message, cause: readiness };
  if (healthy === "False") return { state: "progressing", label: "Progressing", tone: "busy", message, cause: health };
  return {
    state: "ok",
    label: healthy === "True" ? "Healthy" : "Synced",
    tone: "good",
    message: message || readiness?.message || "",
  };
}

export function subscriptionAlerts(subscription: Subscription, suggest: Suggest): Alert[] {
  const { metadata, status = {} } = subscription;
  const key = fullName(metadata);
  const summary = summarize(subscription);
  const { state, label, tone, cause } = summary;
  const about = (topic: string) =>
    ({ id: `Subscription ${key} ${topic}`, kind: "Subscription", subject: key }) as const;
  const alerts: Alert[] = [];

  if (tone !== "good" && state !== "blocked" && cause?.reason !== "DeletionsHeld") {
    alerts.push({
      ...about("state"),
      urgency: tone === "bad" ? "failing" : tone === "busy" ? "moving" : state === "unsynced" ? "decision" : "notice",
      title: label,
      message: summary.message,
      since: cause?.lastTransitionTime,
      progress: status.clusters && { done: status.clusters.healthy, total: status.clusters.total },
      remedies: tone === "busy" ? [] : remediesFor(subscription, summary, suggest),
    });
  }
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
      since: cause?.reason === "DeletionsHeld" ? cause.lastTransitionTime : undefined,
      remedies: suggest("Review and release")`fleetsync approve ${key} --revision=${shortRevision(revision)}`,
    });
  }
  if (metadata.annotations?.[annotations.pinnedOver] !== undefined) {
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
  { metadata, status = {} }: Subscription,
  { state, cause }: SubscriptionSummary,
  suggest: Suggest,
): Remedy[] {
  const key = fullName(metadata);
  const reason = cause?.reason ?? "";
  const retry = suggest("Once fixed, retry")`fleetsync sync ${key} --wait`;
  const rollback = previousGood(status) ? suggest("Preview a rollback")`fleetsync rollback ${key} --dry-run` : [];
  const doctor = suggest("Find the cause")`fleetsync doctor`;
  if (state === "paused") return suggest("Resume")`fleetsync resume ${key}`;
  if (state === "drifted") return suggest("Repair once")`fleetsync sync ${key} --wait`;
  if (state === "unhealthy") return [...suggest("See its objects")`fleetsync status ${key}`, ...rollback];
  if (state === "unsynced" || reason === "ClustersUnreachable") return doctor;
  if (reason === "NoClusters") return suggest("See the clusters")`fleetsync clusters list`;
  if (channelReasons.has(reason)) return [...doctor, ...retry];
  return reason === "RolloutHalted" ? [...rollback, ...retry] : retry;
}
