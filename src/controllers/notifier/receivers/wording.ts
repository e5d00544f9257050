import { groupBy } from "../../../api/collections.ts";
import type { Notification, NotifierEvent } from "../../../api/notifier.ts";
import { fullName } from "../../../api/object.ts";
import { shortRevision, truncate } from "../../../api/text.ts";

export type Severity = "error" | "warning" | "info";

const events: Record<NotifierEvent | "Test", readonly [predicate: string, severity: Severity]> = {
  Failed: ["failed", "error"],
  Recovered: ["recovered", "info"],
  Degraded: ["needs attention", "warning"],
  Unreachable: ["has unreachable clusters", "warning"],
  DeletionsHeld: ["has deletions that wait for approval", "warning"],
  RolloutHalted: ["has halted its rollout", "error"],
  RolloutWaiting: ["has a stage that waits for approval", "warning"],
  RolloutComplete: ["has completed its rollout", "info"],
  PromotionWaiting: ["has a promotion that waits for approval", "warning"],
  UpgradeFailed: ["failed", "error"],
  UpgradeWaiting: ["needs attention", "warning"],
  UpgradeSucceeded: ["succeeded", "info"],
  CurationFailed: ["failed", "error"],
  CurationSucceeded: ["succeeded", "info"],
  ClusterFailed: ["needs attention", "error"],
  ClusterRecovered: ["recovered", "info"],
  Removed: ["was removed", "info"],
  Test: ["sends a test message", "info"],
};

/** Plain text, which each format must keep so. */
export interface Wording {
  readonly title: string;
  readonly severity: Severity;
  readonly paragraphs: readonly string[];
}

export function wordingOf({ event = "Failed", subject, reason, message, revision }: Notification): Wording {
  const [predicate, severity] = events[event];
  const facts = revision ? `${reason}, at revision ${shortRevision(revision)}` : reason;
  const title = `${subject.kind} ${fullName(subject)} ${predicate}`;
  return { title, severity, paragraphs: [message, facts].filter(Boolean) };
}

const summaryLines = 15;
const severities: readonly Severity[] = ["error", "warning", "info"];

/** The worst come first, so that a list which is cut short still has them. */
export function summaryOf(notifications: readonly Notification[]): Wording {
  const rankOf = ({ event = "Failed" }: Notification): number => severities.indexOf(events[event][1]);
  const shown = new Set(notifications.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, summaryLines));
  const [worst] = shown;
  const lines = notifications
    .filter((each) => shown.has(each))
    .map((each) => `${wordingOf(each).title}: ${truncate(each.message, 200)}`);
  const rest = notifications.length - lines.length;
  const tally = Array.from(
    groupBy(notifications, ({ event }) => event),
    ([event, { length }]) => `${length} ${event}`,
  );
  return {
    title: `${notifications.length} changes: ${tally.join(", ")}`,
    severity: worst ? wordingOf(worst).severity : "info",
    paragraphs: rest > 0 ? [...lines, `and ${rest} more; see: fleetsync status -A`] : lines,
  };
}
