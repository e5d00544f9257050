import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../../api/collections.ts";
import { timestamp } from "../../api/conditions.ts";
import { type Notification, type Notifier, type NotifierScope, notifiers, type Subject } from "../../api/notifier.ts";
import { fullName } from "../../api/object.ts";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import { References } from "../../channel/references.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { pacer } from "../../kube/concurrency.ts";
import { earliest } from "../../kube/control-loop.ts";
import { hasStatus } from "../../kube/errors.ts";
import { updateStatus } from "../../kube/status.ts";
import { asksForTest, decideChunk, decideFirstChunk } from "./decide.ts";
import { hasExpired } from "./outbox.ts";
import { post } from "./receivers/post.ts";
import { type Receiver, receiverOf } from "./receivers/receiver.ts";
import { chunkIndexOf, RecordStore } from "./record.ts";
import { matcherOf, notifierScopeOf, type ScopeMatcher, subjectKey } from "./scope.ts";
import { Sender } from "./sender.ts";
import { type NotifierSummary, readyCondition } from "./status.ts";
import type { Subjects } from "./subjects.ts";

export interface NotifierContext {
  readonly cluster: Cluster;
  readonly cache: { assume(stored: Notifier): unknown };
  readonly trustedNamespaces: readonly string[];
  /** Patterns of the hosts that tenants' Notifiers may reach. */
  readonly tenantHosts: readonly string[];
  readonly subjects: Subjects;
  wake(key: string): void;
}

/** While the Secret cannot be read, or this replica is not sure that it leads. */
const waitWhileUnable = 5000;

const sentMetric = {
  name: "fleetsync_notifications_total",
  help: "Notifications that a receiver accepted, or that were given up.",
  labels: ["type", "result"],
} as const;

/** Reconciles one Notifier: record what changed, send what is pending, report. Nothing is sent before it is recorded. */
export class NotifierReconciler {
  readonly uid: string | undefined;
  readonly #context: NotifierContext;
  readonly #sender: Sender;
  /** The keys of the subjects that have changed since they were last looked at. */
  readonly #changed = new Set<string>();
  /** By key, when a subject's verdict changes by the passing of time. */
  readonly #changesAt = new Map<string, number>();
  /** The ids of what has been sent or given up, until the record says so too. */
  readonly #finished = new Set<string>();
  #store: RecordStore | undefined;
  #matcher: ScopeMatcher | undefined;
  #references: References | undefined;
  /** Absent while the Secret has to be read again. */
  #settings: { generation: number | undefined; receiver: Receiver | Problem } | undefined;
  /** What is pending may no longer be due, as the receiver or the scope has changed. */
  #mustReviewPending = true;
  /** What the status has yet to say. */
  #unreported: { dropped: number; sentAt?: number } = { dropped: 0 };

  constructor(context: NotifierContext, { metadata }: Notifier) {
    const { clock } = context.cluster;
    this.uid = metadata.uid;
    this.#context = context;
    this.#sender = new Sender(clock, (request, { caCerts }) => post(request, caCerts, clock));
  }

  /** Returns whether this Notifier needs to look. */
  noteChange(subject: Subject): boolean {
    if (!this.#matcher?.covers(subject)) return false;
    this.#changed.add(subjectKey(subject));
    return true;
  }

  async reconcile(notifier: Notifier, signal: AbortSignal): Promise<number | undefined> {
    try {
      return await this.#run(notifier, signal);
    } catch (error) {
      // Reading the record again also brings a look at every subject, so no change is lost with this run.
      this.#store = undefined;
      this.#matcher = undefined;
      if (hasStatus(error, 409)) throw error;
      await this.#report(notifier, { problem: asProblem(error, "WriteFailed"), expired: 0, pending: undefined });
      if (error instanceof Problem) return undefined;
      throw error;
    }
  }

  stop(): void {
    this.#references?.release();
  }

  async #run(notifier: Notifier, signal: AbortSignal): Promise<number | undefined> {
    const { cluster, trustedNamespaces, subjects } = this.#context;
    const isTrusted = trustedNamespaces.includes(notifier.metadata.namespace ?? "");
    const scope = notifierScopeOf(notifier, isTrusted, await subjects.listedKinds());
    const settings = await this.#readSettings(notifier, isTrusted);
    const [receiver, problem] = settings instanceof Problem ? [undefined, settings] : [settings, undefined];

    const { store, expired } = await this.#record(notifier, scope, receiver);
    const active = notifier.spec.suspend ? undefined : receiver;
    const mayGoOn = (): boolean => !signal.aborted && cluster.fence?.() !== false;
    const round = active && (await this.#sender.send(pendingIn(store), active, mayGoOn));
    if (round?.sent.length) this.#unreported.sentAt = cluster.clock.now();
    this.#count(notifier, "sent", round?.sent.length);
    this.#count(notifier, "dropped", round?.givenUp.length);
    await this.#finish(store, [...(round?.sent ?? []), ...(round?.givenUp ?? [])]);

    const pending = pendingIn(store);
    const nextAttemptAt = active && this.#sender.nextAttemptAt(pending, active);
    await this.#report(notifier, { problem, retrying: this.#sender.failure, round, expired, pending: pending.length });
    const laterAt = cluster.clock.now() + waitWhileUnable;
    return earliest(this.#settings && mayGoOn() ? nextAttemptAt : laterAt, ...this.#changesAt.values());
  }

  /** A Notifier that cannot send still records, so that what changes meanwhile is sent after the fix. */
  async #readSettings(notifier: Notifier, isTrusted: boolean): Promise<Receiver | Problem> {
    const { cluster, tenantHosts, wake } = this.#context;
    const { metadata, spec } = notifier;
    if (this.#settings && this.#settings.generation === metadata.generation) return this.#settings.receiver;
    const former = this.#references;
    this.#settings = undefined;
    this.#references = new References(cluster.watches, () => {
      this.#settings = undefined;
      wake(fullName(metadata));
    });
    let receiver: Receiver | Problem;
    try {
      const secret = await this.#references.secret(metadata.namespace ?? "", spec.secretRef.name);
      receiver = receiverOf(notifier, secret, isTrusted ? undefined : tenantHosts);
    } catch (error) {
      receiver = asProblem(error, "InvalidNotifier");
    }
    former?.release();
    const isUnread = receiver instanceof Problem && receiver.reason === "FetchFailed";
    if (!isUnread) this.#settings = { generation: metadata.generation, receiver };
    this.#sender.retryNow();
    this.#mustReviewPending = true;
    return receiver;
  }

  async #record(
    notifier: Notifier,
    scope: NotifierScope,
    receiver: Receiver | undefined,
  ): Promise<{ store: RecordStore; expired: number }> {
    const { cluster, subjects } = this.#context;
    const isFresh = !this.#store;
    this.#store ??= await RecordStore.open(cluster.client, notifier);
    const store = this.#store;
    const recordedScope = store.chunk(0).scope;
    const repeatsStatuses = scope.commitStatuses && asksForTest(notifier, store.chunk(0));
    if (isFresh || repeatsStatuses || !isDeepStrictEqual(scope, recordedScope)) {
      this.#matcher = matcherOf(scope);
      this.#mustReviewPending = true;
      for (const subject of subjects.all()) this.noteChange(subject);
      for (const key of store.chunks().flatMap((chunk) => Object.keys(chunk.subjects))) this.#changed.add(key);
    }
    const now = cluster.clock.now();
    for (const [key, at] of this.#changesAt) if (at <= now) this.#changed.add(key);
    for (const key of this.#changed) this.#changesAt.delete(key);
    const keysByChunk = groupBy(this.#changed, chunkIndexOf);
    this.#changed.clear();

    const isDue = (each: Notification): boolean =>
      !this.#finished.has(each.id) && !(each.commit && receiver && !receiver.request(each, now));
    const input = { notifier, scope, recordedScope, repeatsStatuses, objects: subjects, isDue, now };
    const toReview = store
      .chunks()
      .filter(({ pending: [oldest] }) => oldest && (this.#mustReviewPending || hasExpired(oldest, now)));
    const pause = pacer();
    let expired = 0;
    for (const index of new Set([...keysByChunk.keys(), ...toReview.map(({ chunk }) => chunk)])) {
      const { chunk, dropped, changesAt, errors } = decideChunk(
        store.chunk(index),
        keysByChunk.get(index) ?? [],
        input,
      );
      await store.save(chunk);
      this.#count(notifier, "dropped", dropped);
      expired += dropped;
      for (const [key, at] of changesAt) this.#changesAt.set(key, at);
      for (const [key, error] of errors) cluster.log.warn({ key, error: messageOf(error) }, "cannot judge its status");
      await pause();
    }
    this.#mustReviewPending = false;
    this.#finished.clear();
    // Last, so that a first look which is cut short is begun again, and sends nothing then either.
    await store.save(decideFirstChunk(store.chunk(0), input));
    return { store, expired };
  }

  async #finish(store: RecordStore, notifications: readonly Notification[]): Promise<void> {
    for (const { id } of notifications) this.#finished.add(id);
    for (const chunk of store.chunks()) {
      const pending = chunk.pending.filter(({ id }) => !this.#finished.has(id));
      if (pending.length < chunk.pending.length) await store.save({ ...chunk, pending });
    }
  }

  #count({ spec }: Notifier, result: "sent" | "dropped", amount = 0): void {
    if (amount > 0) this.#context.cluster.metrics.count(sentMetric, { type: spec.type, result }, amount);
    if (result === "dropped") this.#unreported.dropped += amount;
  }

  async #report(notifier: Notifier, summary: NotifierSummary): Promise<void> {
    const { cluster, cache } = this.#context;
    const { dropped, sentAt } = this.#unreported;
    const { generation: observedGeneration } = notifier.metadata;
    const fields = {
      observedGeneration,
      pending: summary.pending,
      dropped: dropped > 0 ? (notifier.status?.dropped ?? 0) + dropped : undefined,
      lastSentTime: sentAt === undefined ? undefined : timestamp(sentAt),
    };
    const update = { fields, conditions: [readyCondition(notifier, summary)], observedGeneration };
    await updateStatus(cluster, { resource: notifiers, cache }, notifier, update);
    this.#unreported = { dropped: 0 };
  }
}

/** Oldest first. Those of one subject are in one chunk, and keep their order even if the clock went back. */
function pendingIn(store: RecordStore): Notification[] {
  const timed = store.chunks().flatMap(({ pending }) => {
    let latest = 0;
    return pending.map((notification) => {
      latest = Math.max(latest, notification.at);
      return { notification, at: latest };
    });
  });
  return timed.sort((a, b) => a.at - b.at).map(({ notification }) => notification);
}
