import { type ConditionUpdate, findCondition } from "../../api/conditions.ts";
import { isGitHost, type Notifier } from "../../api/notifier.ts";
import type { Problem } from "../../api/problem.ts";
import { count } from "../../api/text.ts";
import type { SendFailure } from "./receivers/post.ts";
import type { SendResult } from "./sender.ts";

export interface NotifierSummary {
  /** Why nothing can be sent. */
  readonly problem?: Problem | undefined;
  /** Why something is being retried. */
  readonly retrying?: SendFailure | undefined;
  readonly round?: SendResult | undefined;
  /** How many were too old, or had no room. */
  readonly expired: number;
  readonly pending: number | undefined;
}

/** A failure to send shows until the receiver accepts something or the Notifier is edited, across restarts too. */
export function readyCondition({ metadata, spec, status }: Notifier, summary: NotifierSummary): ConditionUpdate {
  const { problem, retrying, round, expired } = summary;
  const notReady = (reason: ConditionUpdate["reason"], message: string): ConditionUpdate => ({
    type: "Ready",
    status: "False",
    reason,
    message,
  });
  if (problem) return notReady(problem.reason, problem.message);
  if (spec.suspend) return { type: "Ready", status: "True", reason: "Paused", message: "spec.suspend is true" };
  if (retrying) return notReady("SendFailed", `${retrying.message}; it will be tried again`);
  const dropped = expired + (round?.givenUp.length ?? 0);
  if (dropped > 0) {
    const why = round?.failure?.message ?? "too old, or too many were waiting";
    return notReady("NotificationsDropped", `gave up ${count(dropped, "notification")}: ${why}`);
  }
  const before = findCondition(status?.conditions, "Ready");
  const hasSent = Boolean(round?.sent.length);
  if (!hasSent && before && before.observedGeneration === metadata.generation) {
    if (before.reason === "NotificationsDropped") return notReady(before.reason, before.message);
    if (before.reason === "SendFailed" && summary.pending) return notReady(before.reason, before.message);
  }
  const hint = isGitHost(spec.type) ? "; only repositories under the Secret's url get statuses" : "";
  const message = hasSent || status?.lastSentTime ? "nothing waits for a retry" : `nothing has been sent yet${hint}`;
  return { type: "Ready", status: "True", reason: "Watching", message };
}
