import { type Condition, findCondition } from "../../api/conditions.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import type { SubscriptionStatus } from "../../api/subscription-status.ts";
import { count, shortRevision } from "../../api/text.ts";
import { hasLostFields, heldDeletionsIn, withWholeStatus } from "../../subscription/ocm/status-copy.ts";
import { expectedToPass } from "../../subscription/status/conditions.ts";
import { stateOf } from "../../subscription/status/display.ts";
import { previousGood } from "../../subscription/status/history.ts";
import type { Concern, Remedy, State, Tone } from "../model.ts";
import type { Suggest } from "./remedies.ts";

/** With what OCM's own CRD drops. The copies are annotations, which no schema has checked. */
export function withCopies(stored: Subscription, details: SubscriptionStatus | undefined): Subscription {
  if (!hasLostFields(stored.status)) return stored;
  try {
    const { statuses: _long, ...whole } = withWholeStatus(stored, details).status ?? {};
    const status = subscriptions.schema.shape.status.parse({ ...whole, heldDeletions: heldDeletionsIn(details) });
    return { ...stored, status };
  } catch {
    return stored;
  }
}

export interface Verdict extends State {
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
const nothingBroke = new Set(["DeletionsHeld", "NoClusters", "ClustersUnreachable"]);

export function toneOfReason(reason: string): Tone {
  if (expectedToPass.has(reason) || reason === "Progressing") return "busy";
  return nothingBroke.has(reason) ? "warn" : "bad";
}

/** What `fleetsync status` says of a Subscription, in one word. */
export function verdictOn(subscription: Subscription): Verdict {
  const { ready, healthy, message } = stateOf(subscription);
  const [readiness, health, drift] = ["Ready", "Healthy", "Drifted"].map((type) =>
    findCondition(subscription.status?.conditions, type),
  );
  if (ready === "Paused") return { label: "Paused", tone: "idle", message: "nothing is written until it is resumed" };
  if (ready === "Unknown") return { label: "Not synced", tone: "warn", message };
  const reason = readiness?.reason ?? "";
  const unready = ready === "False" ? toneOfReason(reason) : undefined;
  const setback = { label: labels.get(reason) ?? (unready === "bad" ? "Sync failed" : "Waiting"), message };
  if (unready === "bad") return { ...setback, tone: unready, cause: readiness };
  if (health?.reason === "Failed") return { label: "Unhealthy", tone: "bad", message: health.message, cause: health };
  if (unready) return { ...setback, tone: unready, cause: readiness };
  if (drift) return { label: "Drifted", tone: "warn", message: drift.message, cause: drift };
  if (ready === "Blocked") return { label: "Window shut", tone: "idle", message, cause: readiness };
  if (healthy === "False") return { label: "Progressing", tone: "busy", message, cause: health };
  return {
    label: healthy === "True" ? "Healthy" : "Synced",
    tone: "good",
    message: message || readiness?.message || "",
  };
}

export function subscriptionConcerns(subscription: Subscription, suggest: Suggest): Concern[] {
  const { metadata, status = {} } = subscription;
  const key = fullName(metadata);
  const verdict = verdictOn(subscription);
  const { label, tone, cause } = verdict;
  const about = (topic: string) =>
    ({ id: `Subscription ${key} ${topic}`, kind: "Subscription", subject: key }) as const;
  const concerns: Concern[] = [];

  if (tone !== "good" && label !== "Window shut" && cause?.reason !== "DeletionsHeld") {
    concerns.push({
      ...about("state"),
      urgency: tone === "bad" ? "failing" : tone === "busy" ? "moving" : label === "Not synced" ? "decision" : "notice",
      title: label,
      message: verdict.message,
      since: cause?.lastTransitionTime,
      progress: status.clusters && { done: status.clusters.healthy, total: status.clusters.total },
      remedies: tone === "busy" ? [] : remediesFor(subscription, verdict, suggest),
    });
  }
  if (status.heldDeletions) {
    const { count: amount, objects, revision } = status.heldDeletions;
    const shown = objects.slice(0, 3);
    const rest = amount > shown.length ? ` and ${amount - shown.length} more` : "";
    concerns.push({
      ...about("held"),
      urgency: "decision",
      title: `${count(amount, "deletion")} held`,
      message: `${shortRevision(revision)} would delete ${shown.join(", ")}${rest}`,
      since: cause?.reason === "DeletionsHeld" ? cause.lastTransitionTime : undefined,
      remedies: suggest("Review and release")`fleetsync approve ${key} --revision=${shortRevision(revision)}`,
    });
  }
  if (metadata.annotations?.[annotations.pinnedOver] !== undefined) {
    concerns.push({
      ...about("pin"),
      urgency: "notice",
      title: "Pinned by a rollback",
      message: "new commits are not followed",
      remedies: suggest("Follow them again")`fleetsync rollback ${key} --unpin`,
    });
  }
  return concerns;
}

function remediesFor({ metadata, status = {} }: Subscription, { label, cause }: Verdict, suggest: Suggest): Remedy[] {
  const key = fullName(metadata);
  const reason = cause?.reason ?? "";
  const retry = suggest("Once fixed, retry")`fleetsync sync ${key} --wait`;
  const rollback = previousGood(status) ? suggest("Preview a rollback")`fleetsync rollback ${key} --dry-run` : [];
  const doctor = suggest("Find the cause")`fleetsync doctor`;
  if (label === "Paused") return suggest("Resume")`fleetsync resume ${key}`;
  if (label === "Drifted") return suggest("Repair once")`fleetsync sync ${key} --wait`;
  if (label === "Unhealthy") return [...suggest("See its objects")`fleetsync status ${key}`, ...rollback];
  if (label === "Not synced" || reason === "ClustersUnreachable") return doctor;
  if (reason === "NoClusters") return suggest("See the clusters")`fleetsync clusters list`;
  if (/Fetch|Channel|Auth/.test(reason)) return [...doctor, ...retry];
  return reason === "RolloutHalted" ? [...rollback, ...retry] : retry;
}
