import type { Channel } from "../../api/channel.ts";
import { annotations } from "../../api/keys.ts";
import type { Notification, Notifier, NotifierScope, Subject, SubjectState } from "../../api/notifier.ts";
import type { KubeObject } from "../../api/object.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { channelOf } from "../../subscription/settings.ts";
import { chooseChanges, decideCommit, decideEvents, decideRemoval, type SubjectDecision } from "./changes.ts";
import { commitStatusOf } from "./commit-status.ts";
import { enqueue, withinLimits } from "./outbox.ts";
import type { RecordChunk } from "./record.ts";
import { matcherOf, parseSubjectKey, subjectOf } from "./scope.ts";
import { observe } from "./topics.ts";

/** The hub's objects, as the watches have them. */
export interface ObservedObjects {
  find(subject: Subject): KubeObject | undefined;
  findChannel(name: string): Channel | undefined;
  /** Restores what OCM's own CRD drops from the status. Undefined while the copy of that lags. */
  withStatus(subscription: Subscription): Subscription | undefined;
}

export interface NotifierInput {
  readonly notifier: Notifier;
  readonly scope: NotifierScope;
  /** The scope on record. What was outside it is recorded as it is found, and nothing is sent. */
  readonly recordedScope: NotifierScope | undefined;
  /** A test of commit statuses sets each one as it stands. */
  readonly repeatsStatuses: boolean;
  readonly objects: ObservedObjects;
  /** False for what has been sent, or is not for this receiver. */
  isDue(notification: Notification): boolean;
  readonly now: number;
}

export interface ChunkDecision {
  readonly chunk: RecordChunk;
  /** How many notifications were given up. */
  readonly dropped: number;
  /** By key, when to look at a subject again even if it does not change. */
  readonly changesAt: ReadonlyMap<string, number>;
  /** By key, why a subject could not be judged. Its record stays as it is. */
  readonly errors: ReadonlyMap<string, unknown>;
}

/** A chunk of the record after a look at the subjects with these keys. Pure. */
export function decideChunk(chunk: RecordChunk, keys: readonly string[], input: NotifierInput): ChunkDecision {
  const { notifier, scope, recordedScope, objects, isDue, now } = input;
  const matcher = matcherOf(scope);
  const recorded = recordedScope?.commitStatuses === scope.commitStatuses ? matcherOf(recordedScope) : undefined;
  // An event that was just added to the Notifier is only recorded this time, since it may describe an old state.
  const sent = scope.events.filter((event) => recordedScope?.events.includes(event));

  const subjects = { ...chunk.subjects };
  const changesAt = new Map<string, number>();
  const errors = new Map<string, unknown>();
  let { pending } = chunk;
  for (const key of keys) {
    const subject = parseSubjectKey(key);
    const object = objects.find(subject);
    let decision: SubjectDecision = { state: undefined, changes: [] };
    try {
      if (object && matcher.selects(object)) decision = decideSubject(object, subjects[key], input);
      else if (!object && matcher.covers(subject)) decision = decideRemoval(subjects[key]);
    } catch (error) {
      errors.set(key, error);
      continue;
    }
    if (decision.state) subjects[key] = decision.state;
    else delete subjects[key];
    if (decision.changesAt) changesAt.set(key, decision.changesAt);
    const wasRecorded = object ? recorded?.selects(object) : recorded?.covers(subject);
    if (!(wasRecorded || input.repeatsStatuses) || notifier.spec.suspend) continue;
    for (const change of chooseChanges(decision.changes, sent))
      pending = enqueue(pending, notifier.metadata.uid ?? "", subject, change, now);
  }
  // The Notifier's type or rights may have changed since these were queued.
  const due = pending.filter(
    (each) =>
      (each.event === "Test" || matcher.covers(each.subject)) &&
      Boolean(each.commit) === scope.commitStatuses &&
      isDue(each),
  );
  const kept = withinLimits(due, now);
  return { chunk: { ...chunk, subjects, pending: kept }, dropped: due.length - kept.length, changesAt, errors };
}

/** Whether there is a request for a test that chunk 0 does not have as served. */
export function asksForTest({ metadata, spec }: Notifier, first: RecordChunk): boolean {
  const test = metadata.annotations?.[annotations.sendTest];
  return test !== undefined && test !== first.test && !spec.suspend;
}

/** Chunk 0 once the whole scope has been looked at, with a test message if one is asked for. Pure. */
export function decideFirstChunk(chunk: RecordChunk, { notifier, scope, now }: NotifierInput): RecordChunk {
  const { uid = "", annotations: stated } = notifier.metadata;
  const test = stated?.[annotations.sendTest];
  const isAsked = asksForTest(notifier, chunk) && !scope.commitStatuses;
  const change = { event: "Test", reason: "Test", message: `asked for by ${annotations.sendTest}` } as const;
  const pending = isAsked ? enqueue(chunk.pending, uid, subjectOf(notifier), change, now) : chunk.pending;
  return { ...chunk, scope, test, pending };
}

function decideSubject(
  stored: KubeObject,
  before: SubjectState | undefined,
  { scope, objects, repeatsStatuses, now }: NotifierInput,
): SubjectDecision {
  const object = stored.kind === subscriptions.kind ? objects.withStatus(stored as Subscription) : stored;
  if (!object) return { state: before, changes: [] };
  if (!scope.commitStatuses) return decideEvents(before, observe(object, scope.events, now));
  const subscription = object as Subscription;
  const seen = commitStatusOf(subscription, objects.findChannel(channelOf(subscription)), now);
  return decideCommit(before, seen, repeatsStatuses);
}
