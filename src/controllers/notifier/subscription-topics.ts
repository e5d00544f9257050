import { findCondition } from "../../api/conditions.ts";
import { isPaused } from "../../api/keys.ts";
import type { NotifierEvent } from "../../api/notifier.ts";
import type { Subscription, SubscriptionState } from "../../api/subscription.ts";
import { count, otherCommits, shortRevision, truncate } from "../../api/text.ts";
import { judgeSubscription } from "../../verdict/subscription.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import type { Explanation, ObservedTopics, Topic } from "./changes.ts";

/** A new Placement takes a moment to choose its clusters. */
const noClustersGrace = 60_000;

/** The verdict on what is delivered. A revision that waits to be promoted does not make that any worse. */
export function judgeDelivery({ metadata, status }: Subscription, now: number): Verdict {
  return judgeSubscription({ metadata, status: status && { ...status, promotion: undefined } }, now);
}

/** `events` are those that the Notifier sends. Pure. */
export function observeSubscription(
  subscription: Subscription,
  events: readonly NotifierEvent[],
  now: number,
): ObservedTopics {
  const { metadata, status = {} } = subscription;
  const verdict = judgeDelivery(subscription, now);
  const { state, reason, message } = verdict;
  // A status about an earlier spec is no news, and a pause changes nothing.
  if (reason === "NotObserved" || (isPaused(subscription) && state !== "failed")) return { topics: [] };

  const { heldDeletions: held, rollout } = status;
  const isApplied = findCondition(status.conditions, "Ready")?.status === "True";
  const explanation = explain(verdict, status);
  const announce = { event: "Recovered", ...explanation } as const;
  /** Only a healthy verdict ends a topic. If it returns before that, it is news with a new key, or if all had applied. */
  const trouble = (event: NotifierEvent, key: string | false | undefined, why = explanation): Topic => {
    if (typeof key === "string") return { event, is: "active", key, keyDrifts: true, explanation: why };
    if (state === "healthy") return { event, is: "over", announce };
    return { event, is: "lapsed", forgetsKey: isApplied && state !== "progressing" };
  };

  const change = status.lastChange?.revision ?? status.attemptedRevision ?? "none";
  const isHalted = rollout?.phase === "Halted" || rollout?.phase === "RolledBack";
  const graceEndsAt = reason === "NoClusters" ? Date.parse(verdict.since ?? "") + noClustersGrace : 0;
  const isEarly = now < graceEndsAt;
  const isDegraded = state === "waiting" && !["DeletionsHeld", "AwaitingApproval"].includes(reason) && !isEarly;
  const approve = `to review and release: fleetsync approve -n ${metadata.namespace} ${metadata.name}`;
  const optional = [
    trouble(
      "RolloutHalted",
      isHalted && rollout.revision,
      ["RolloutHalted", "RolledBack"].includes(reason)
        ? explanation
        : { reason: "RolloutHalted", message: rollout?.message ?? message, revision: rollout?.revision },
    ),
    trouble("Degraded", isDegraded && reason),
    trouble("Unreachable", reason === "ClustersUnreachable" && reason),
    trouble("DeletionsHeld", held && change, {
      reason: "DeletionsHeld",
      message: `${count(held?.count ?? 0, "deletion")} held (${held && listHeld(held)}); ${approve}`,
      revision: held?.revision,
    }),
  ];
  const topics = [
    trouble("Failed", state === "failed" && change),
    // Topics that the Notifier did not ask for end silently, or it would be told of their recovery.
    ...optional.map((topic): Topic => (events.includes(topic.event) ? topic : { event: topic.event, is: "over" })),
    ...approvalTopics(status),
    ...completionTopics(status, isApplied, isHalted),
  ];
  return { topics, changesAt: isEarly ? graceEndsAt : verdict.changesAt };
}

/** Short enough to leave room for the command that follows it. */
function listHeld({ objects, omitted = 0 }: NonNullable<SubscriptionState["heldDeletions"]>): string {
  const shown = objects.slice(0, 3).map((line) => truncate(line, 160));
  const hidden = objects.length + omitted - shown.length;
  return [...shown, ...(hidden > 0 ? [`and ${hidden} more`] : [])].join("; ");
}

/** Objects that run are blamed on the commit that changed them, and anything else on the one that was tried. */
function explain({ state, reason, message }: Verdict, status: SubscriptionState): Explanation {
  const { lastChange, attemptedRevision, revision } = status;
  if (!lastChange || !["Unhealthy", "RolloutHalted", "RolledBack"].includes(reason))
    return { reason, message, revision: state === "healthy" ? revision : attemptedRevision };
  const { subject, author } = lastChange;
  const commit =
    subject && !message.includes(subject)
      ? `. Last change: ${subject}${author ? ` (${author})` : ""}${otherCommits(lastChange)}`
      : "";
  return { reason, message: message + commit, revision: lastChange.revision };
}

/** An approval names its revision and its stage, so another of either is another request. */
function approvalTopics({ rollout, promotion, lastChange }: SubscriptionState): Topic[] {
  const waits = (event: NotifierEvent, key: string, message: string, revision: string | undefined): Topic => ({
    event,
    is: "active",
    key,
    explanation: { reason: "AwaitingApproval", message, revision },
  });
  const topics: Topic[] = [];
  if (rollout?.phase === "AwaitingApproval") {
    const { revision, stage, message = "" } = rollout;
    topics.push(waits("RolloutWaiting", `${lastChange?.revision ?? revision} ${stage}`, message, revision));
  } else if (["Complete", "Halted", "RolledBack"].includes(rollout?.phase ?? "")) {
    // A retry of the same revision needs its approvals again.
    topics.push({ event: "RolloutWaiting", is: "over" });
  }
  if (promotion?.phase === "AwaitingApproval") {
    const { candidate, message } = promotion;
    topics.push(waits("PromotionWaiting", candidate ?? "", message, candidate));
  } else if (promotion?.phase === "Current") {
    topics.push({ event: "PromotionWaiting", is: "over" });
  }
  return topics;
}

/** A rollout is known by its objects, so a commit that changes none completes nothing. */
function completionTopics(status: SubscriptionState, isApplied: boolean, isHalted: boolean): Topic[] {
  const { rollout, revision, history: [good] = [] } = status;
  const event = "RolloutComplete";
  if (isHalted) return [{ event, is: "over" }];
  if (rollout?.phase !== "Complete" || !isApplied || !good || good.revision !== revision) return [];
  const clusters = count(status.clusters?.synced ?? 0, "cluster");
  const message = `${shortRevision(revision)} has passed every stage, and is on ${clusters}`;
  return [{ event, is: "active", key: good.content, explanation: { reason: "Applied", message, revision } }];
}
