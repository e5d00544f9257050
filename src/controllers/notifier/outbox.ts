import { digestOf } from "../../api/json.ts";
import type { Notification, Subject } from "../../api/notifier.ts";
import { truncate } from "../../api/text.ts";
import type { Change } from "./changes.ts";
import { subjectKey } from "./scope.ts";

/** The notifications of one chunk that wait to be sent, and their limits. Pure. */

export const outboxLimits = { perChunk: 150, milliseconds: 24 * 3600_000, messageLength: 1000 } as const;

/** `notifier` is its UID. Of two statuses for one commit, only the later is worth sending. */
export function enqueue(
  pending: readonly Notification[],
  notifier: string,
  subject: Subject,
  change: Change,
  now: number,
): Notification[] {
  const isReplaced = ({ commit, subject: other }: Notification): boolean =>
    commit !== undefined && commit.sha === change.commit?.sha && subjectKey(other) === subjectKey(subject);
  const notification = {
    ...change,
    id: digestOf([notifier, subject, change, now]),
    at: now,
    subject,
    reason: truncate(change.reason, 100),
    message: truncate(change.message, outboxLimits.messageLength),
    revision: change.revision && truncate(change.revision, 200),
  };
  return [...pending.filter((each) => !isReplaced(each)), notification];
}

export function hasExpired({ at }: Notification, now: number): boolean {
  return now - at >= outboxLimits.milliseconds;
}

/** The oldest give way. */
export function withinLimits(pending: readonly Notification[], now: number): Notification[] {
  return pending.filter((each) => !hasExpired(each, now)).slice(-outboxLimits.perChunk);
}
