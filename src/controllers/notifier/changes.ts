import type { CommitStatus, Notification, NotifierEvent, SubjectState, TopicState } from "../../api/notifier.ts";
import { shortRevision } from "../../api/text.ts";

/** What changed about one object, from what is on record and what it shows now. Pure. */

export type Explanation = Pick<Notification, "reason" | "message" | "revision">;
export type Change = Explanation & Pick<Notification, "event" | "commit">;

/** Something that can be true of an object for a while, such as that it has failed. It is named by its event. */
export type Topic = { readonly event: NotifierEvent } & (
  | {
      readonly is: "active";
      /** Another key is another occurrence. */
      readonly key: string;
      /** For a key that also moves while nothing happens, as a revision does: it is news only after a lapse. */
      readonly keyDrifts?: boolean;
      readonly explanation: Explanation;
    }
  /** It does not show at present, as during a retry. If it comes back with the same key, that is no news. */
  | { readonly is: "lapsed"; readonly forgetsKey?: boolean }
  | { readonly is: "over"; readonly announce?: Change }
);

export interface ObservedTopics {
  /** A topic that is not among these stays as it is on record. */
  readonly topics: readonly Topic[];
  /** When to look again even if the object does not change. */
  readonly changesAt?: number | undefined;
}

export interface SubjectDecision extends Pick<ObservedTopics, "changesAt"> {
  /** Undefined when there is nothing to remember. */
  readonly state: SubjectState | undefined;
  readonly changes: readonly Change[];
}

export function decideEvents(before: SubjectState | undefined, { topics, changesAt }: ObservedTopics): SubjectDecision {
  const states: Record<string, TopicState> = { ...before?.topics };
  const changes: Change[] = [];
  for (const topic of topics) {
    const { event } = topic;
    const known = states[event];
    if (topic.is === "active") {
      const isNews = !known || (known.key !== topic.key && (known.lapsed || !topic.keyDrifts));
      if (isNews) changes.push({ event, ...topic.explanation });
      states[event] = { key: topic.key };
    } else if (known && topic.is === "lapsed") {
      states[event] = { key: topic.forgetsKey ? "" : known.key, lapsed: true };
    } else if (known && topic.is === "over") {
      delete states[event];
      if (topic.announce && !changes.includes(topic.announce)) changes.push(topic.announce);
    }
  }
  return { state: Object.keys(states).length > 0 ? { topics: states } : undefined, changes, changesAt };
}

const failures: readonly NotifierEvent[] = ["Failed", "Degraded", "Unreachable", "DeletionsHeld", "ClusterFailed"];

/** Those who wait for an object to recover must learn that it never will. */
export function decideRemoval(before: SubjectState | undefined): SubjectDecision {
  const removed: Change = { event: "Removed", reason: "NotFound", message: "it was in trouble, and no longer exists" };
  const changes = failures.some((event) => before?.topics?.[event]) ? [removed] : [];
  return { state: undefined, changes: [...changes, ...closeCommit(before?.commit, "the Subscription was deleted")] };
}

/** The changes that a Notifier asks for. A halt is also a failure, and one message says both. */
export function chooseChanges(changes: readonly Change[], events: readonly NotifierEvent[]): Change[] {
  const chosen = changes.filter(({ event }) => !event || events.some((each) => each === event));
  const hasHalted = chosen.some(({ event }) => event === "RolloutHalted");
  return chosen.filter(({ event }) => !(hasHalted && event === "Failed"));
}

/** With `repeats`, a status is set even if it has not changed. */
export function decideCommit(
  before: SubjectState | undefined,
  seen: (Explanation & { commit: CommitStatus }) | undefined,
  repeats: boolean,
): SubjectDecision {
  const known = before?.commit;
  const unchanged = { state: known && { commit: known }, changes: [] };
  if (!seen) return unchanged;
  const { commit } = seen;
  if (known?.sha === commit.sha) {
    // After an edit of the Channel, the status still names a commit of the former repository.
    if (known.repository !== commit.repository) return unchanged;
    // A retry, a repair or a new cluster takes no result back.
    if (commit.state === "pending" && !isOpen(known)) return unchanged;
    if (known.state === commit.state && !repeats) return unchanged;
    return { state: { commit }, changes: [seen] };
  }
  return { state: { commit }, changes: [...closeCommit(known, `superseded by ${shortRevision(commit.sha)}`), seen] };
}

function isOpen({ state }: CommitStatus): boolean {
  return state === "pending" || state === "waiting";
}

/** A status that stayed pending would block merges and pipelines for ever. */
function closeCommit(commit: CommitStatus | undefined, why: string): Change[] {
  if (!commit || !isOpen(commit)) return [];
  return [{ commit: { ...commit, state: "superseded" }, reason: "Superseded", message: `not finished: ${why}` }];
}
