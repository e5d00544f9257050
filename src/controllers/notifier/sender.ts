import type { Notification } from "../../api/notifier.ts";
import { backoffDelay, type Clock } from "../../kube/clock.ts";
import { earliest } from "../../kube/control-loop.ts";
import type { SendFailure } from "./receivers/post.ts";
import type { Receiver } from "./receivers/receiver.ts";
import type { ReceiverRequest } from "./receivers/request.ts";

const minute = 60_000;

const sendLimits = {
  backoff: { first: 1000, longest: 5 * minute },
  longestRetryAfter: 60 * minute,
  /** Attempts at a request whose content the receiver refuses. */
  refusals: 5,
  chatMessagesPerMinute: 10,
  /** More than these at once become one summary in a chat. */
  separateChatMessages: 5,
  /** A round ends here, so that the record is saved and new changes are seen. */
  round: { requests: 20, milliseconds: 1000 },
} as const;

export interface SendResult {
  readonly sent: readonly Notification[];
  readonly givenUp: readonly Notification[];
  /** The round's last failure. */
  readonly failure?: SendFailure;
}

interface Retry {
  readonly failure: SendFailure;
  readonly failures: number;
  readonly refusals: number;
  readonly at: number;
}

export type Post = (request: ReceiverRequest, receiver: Receiver) => Promise<SendFailure | undefined>;

const wholeReceiver = "";

/** Messages go strictly in order. Commits wait separately, so that one repository's refusal holds up no other. */
function queueOf({ commit }: Notification): string {
  return commit ? `${commit.repository} ${commit.sha}` : wholeReceiver;
}

/** Sends one Notifier's notifications, and decides when. What it remembers may be lost, at the price of an early retry. */
export class Sender {
  readonly #clock: Clock;
  readonly #post: Post;
  readonly #retries = new Map<string, Retry>();
  /** When the last few requests were accepted. */
  #acceptedAt: number[] = [];

  constructor(clock: Clock, post: Post) {
    this.#clock = clock;
    this.#post = post;
  }

  /** Why something is being retried, if anything is. */
  get failure(): SendFailure | undefined {
    return (this.#retries.get(wholeReceiver) ?? [...this.#retries.values()][0])?.failure;
  }

  /** For new settings, which may be the fix. */
  retryNow(): void {
    for (const [queue, retry] of this.#retries) this.#retries.set(queue, { ...retry, at: 0, failures: 0 });
  }

  /** When the first of these may be sent. It also forgets the failures of queues that are now empty. */
  nextAttemptAt(pending: readonly Notification[], receiver: Receiver): number | undefined {
    const queues = new Set(pending.map(queueOf));
    for (const queue of this.#retries.keys())
      if (queue === wholeReceiver ? queues.size === 0 : !queues.has(queue)) this.#retries.delete(queue);
    return earliest(...Array.from(queues, (queue) => this.#opensAt(queue, receiver)));
  }

  /** One round. `pending` is in the order of sending. A request under way is finished whatever `mayGoOn` says. */
  async send(pending: readonly Notification[], receiver: Receiver, mayGoOn: () => boolean): Promise<SendResult> {
    const result = { sent: [] as Notification[], givenUp: [] as Notification[] };
    const endsAt = this.#clock.now() + sendLimits.round.milliseconds;
    const room = Math.min(sendLimits.separateChatMessages, sendLimits.chatMessagesPerMinute - this.#recent().length);
    const isSummary = receiver.summary && pending.length > Math.max(room, 1);
    let requests = 0;
    let lastFailure: SendFailure | undefined;
    for (const group of isSummary ? [pending] : pending.map((each) => [each])) {
      const now = this.#clock.now();
      if (!mayGoOn() || requests === sendLimits.round.requests || now > endsAt) break;
      const first = group[0] as Notification;
      if (this.#opensAt(queueOf(first), receiver) > now) continue;
      const request = isSummary ? receiver.summary?.(group) : receiver.request(first, now);
      if (!request) continue;
      requests++;
      const failure = await this.#post(request, receiver);
      const outcome = this.#note(queueOf(first), failure);
      lastFailure = failure ?? lastFailure;
      if (outcome !== "retried") result[outcome].push(...group);
    }
    return { ...result, failure: lastFailure };
  }

  #note(queue: string, failure: SendFailure | undefined): "sent" | "givenUp" | "retried" {
    const now = this.#clock.now();
    const affected = failure?.fault === "receiver" ? wholeReceiver : queue;
    const before = this.#retries.get(affected);
    this.#retries.delete(wholeReceiver);
    this.#retries.delete(affected);
    if (!failure) {
      this.#acceptedAt = [...this.#recent(), now].slice(-sendLimits.chatMessagesPerMinute);
      return "sent";
    }
    const failures = (before?.failures ?? 0) + 1;
    const refusals = failure.fault === "content" ? (before?.refusals ?? 0) + 1 : 0;
    if (refusals === sendLimits.refusals) return "givenUp";
    const asked = Math.min(failure.retryAfter ?? 0, sendLimits.longestRetryAfter);
    const at = now + Math.max(asked, backoffDelay(sendLimits.backoff, failures));
    this.#retries.set(affected, { failure, failures, refusals, at });
    return "retried";
  }

  #opensAt(queue: string, receiver: Receiver): number {
    const recent = this.#recent();
    const isSpent = receiver.summary && recent.length >= sendLimits.chatMessagesPerMinute;
    const retries = [wholeReceiver, queue].map((each) => this.#retries.get(each)?.at ?? 0);
    return Math.max(...retries, isSpent ? (recent[0] ?? 0) + minute : 0);
  }

  #recent(): number[] {
    return this.#acceptedAt.filter((at) => at + minute > this.#clock.now());
  }
}
