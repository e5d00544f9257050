import type { Channel } from "../../api/channel.ts";
import type { Checkpoint } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { parseFullName } from "../../api/object.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { PromotionStatus } from "../../api/promotion.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { shortRevision } from "../../api/text.ts";
import { isAllowed } from "../../kube/access.ts";
import { unlessAborted } from "../../kube/concurrency.ts";
import { earliest } from "../../kube/control-loop.ts";
import type { Context } from "../context.ts";
import { namespaceOf } from "../ownership/claims.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { Gate } from "../schedule/gate.ts";
import { whyClosed } from "../schedule/gate.ts";
import { annotation } from "../settings.ts";
import { isPinnable, ownPinOf } from "../source/pin.ts";
import { revisionInSource } from "../source/rendered-revision.ts";
import type { Summary } from "../status/conditions.ts";
import { candidateOf, decidePromotion, type PromotionInput } from "./decide.ts";
import { orderInSource, orderInTime, type RevisionOrder } from "./order.ts";
import { isOpenTo, refusalOf } from "./refusal.ts";
import { type PromotionSettings, validPromotionSettings } from "./settings.ts";
import type { Upstreams } from "./upstreams.ts";

export interface PromotionContext extends Context {
  readonly upstreams: Upstreams;
  /** Tells the watch cache of our own write to a Subscription. */
  assume(stored: Subscription): void;
  findChannel(name: string): Channel | undefined;
}

export interface PromotionResult {
  readonly status?: PromotionStatus;
  /** Why the Subscription is not Ready. Its promoted revision, if it has one, is enforced all the same. */
  readonly problem?: Problem;
  readonly wakeAt?: number;
}

/** No watch tells when an account's rights change, or when a commit can be read again. */
const recheckAfter = 15_000;
/** How long a sync waits for two commits to be compared. */
const comparisonTimeout = 2000;

/** Moves one Subscription's promoted revision. That is an annotation, so it outlasts a lost status and any CRD. */
export class Promoter {
  readonly #context: PromotionContext;
  readonly #runtime: SubscriptionRuntime;
  #comparison: { pair: string; result: RevisionOrder | Problem; expiresAt?: number } | undefined;
  #review: { question: string; isAllowed: boolean; expiresAt: number } | undefined;

  constructor(context: PromotionContext, runtime: SubscriptionRuntime) {
    this.#context = context;
    this.#runtime = runtime;
  }

  /** `moved` means that it has edited the Subscription, which is reconciled again once its source has been read. */
  async reconcile(checkpoint: Checkpoint, gate: Gate): Promise<PromotionResult | "moved"> {
    const { key, subscription } = this.#runtime;
    const settings = validPromotionSettings(subscription);
    const promoted = annotation(subscription, annotations.promotedRevision);
    if (settings === "invalid") return {};
    // If it stayed, the Subscription would return to it on being promoted again.
    if (!settings) return promoted ? this.#store(null) : {};
    // One that gains the annotation starts from what it has.
    const present = revisionInSource(checkpoint.source) ?? checkpoint.revision;
    if (!promoted && present && isPinnable(present)) return this.#store(present);

    const { from, mode } = settings;
    const refusal = await this.#refusal(from);
    const upstream = this.#context.upstreams.find(from);
    if (refusal || !upstream) {
      const status = { from, mode, phase: "Refused", revision: promoted, message: refusal?.message ?? "" } as const;
      return { status, problem: refusal, wakeAt: this.#review?.expiresAt };
    }

    const order = await this.#orderOf(settings, upstream, promoted);
    const hold = holdOf(key, subscription, gate);
    const { status, promote } = decidePromotion({ key, settings, upstream, promoted, order, hold });
    if (promote) {
      await this.#store(promote);
      this.#context.cluster.events.record(subscription, "Normal", "Promoted", `${shortRevision(promote)} from ${from}`);
      return "moved";
    }
    const reason = status.phase === "AwaitingApproval" ? "AwaitingApproval" : "AwaitingPromotion";
    const hasRevision = promoted ?? ownPinOf(subscription);
    return {
      status,
      problem: hasRevision ? undefined : new Problem(reason, `nothing has been promoted yet: ${status.message}`),
      wakeAt: order instanceof Problem ? this.#comparison?.expiresAt : undefined,
    };
  }

  async #refusal(from: string): Promise<Problem | undefined> {
    const { upstreams, findChannel } = this.#context;
    const { subscription, rights } = this.#runtime;
    const { trusted, account } = rights;
    if (!account || isOpenTo(subscription, from, upstreams.find(from))) this.#review = undefined;
    else await this.#reviewAccess(account, from);
    const mayRead = this.#review?.isAllowed ?? trusted;
    return refusalOf({
      subscription,
      from,
      mayRead,
      account,
      findSubscription: (key) => upstreams.find(key),
      findChannel,
    });
  }

  async #reviewAccess(account: string, from: string): Promise<void> {
    const { client, clock } = this.#context.cluster;
    const question = `${account} ${from}`;
    if (this.#review?.question === question && clock.now() < this.#review.expiresAt) return;
    const asAccount = client.asServiceAccount(namespaceOf(this.#runtime), account);
    const answer = await isAllowed(asAccount, "get", subscriptions, parseFullName(from));
    this.#review = { question, isAllowed: answer, expiresAt: clock.now() + recheckAfter };
  }

  async #orderOf(
    settings: PromotionSettings,
    upstream: Subscription,
    promoted: string | undefined,
  ): Promise<RevisionOrder | Problem> {
    const candidate = candidateOf({ settings, upstream, promoted })?.revision;
    if (!candidate || !promoted) return "newer";
    const order = await this.#compare(candidate, promoted);
    if (order !== "unknown") return order;
    const own = this.#context.upstreams.find(this.#runtime.key);
    return orderInTime(candidate, promoted, own?.status ?? {}, upstream.status ?? {});
  }

  /** It may have to fetch, so a slow one goes on apart from the sync. */
  async #compare(candidate: string, promoted: string): Promise<RevisionOrder | Problem> {
    const { cluster, wake } = this.#context;
    const { key, tracker } = this.#runtime;
    const pair = `${candidate} ${promoted}`;
    const known = this.#comparison;
    if (known?.pair === pair && cluster.clock.now() < (known.expiresAt ?? Infinity)) return known.result;
    const comparison: { pair: string; result: RevisionOrder | Problem; expiresAt?: number } = {
      pair,
      result: known?.pair === pair ? known.result : new Problem("AwaitingPromotion", "it is being fetched"),
    };
    this.#comparison = comparison;
    const compare = async (): Promise<void> => {
      try {
        await tracker.settled();
        comparison.result = await orderInSource(candidate, promoted, (revision) => tracker.open(revision));
      } catch (error) {
        comparison.result = asProblem(error, "FetchFailed");
        comparison.expiresAt = cluster.clock.now() + recheckAfter;
      }
    };
    const done = compare();
    await unlessAborted(done, AbortSignal.timeout(comparisonTimeout)).catch(() => void done.then(() => wake(key)));
    return comparison.result;
  }

  /** Only if the Subscription is still as read, so that a pause or a switch to manual is never overtaken. */
  async #store(revision: string | null): Promise<"moved"> {
    const { metadata } = this.#runtime.subscription;
    const { resourceVersion } = metadata;
    const patch = { metadata: { resourceVersion, annotations: { [annotations.promotedRevision]: revision } } };
    this.#context.assume(await this.#context.cluster.client.patch(subscriptions, metadata, patch));
    return "moved";
  }
}

/** A pause, or a fault that says more, keeps its place in the Ready condition. */
export function withPromotion(summary: Summary, { status, problem, wakeAt }: PromotionResult): Summary {
  const hasOwnProblem = summary.problem && summary.problem.reason !== "AwaitingPromotion";
  return {
    ...summary,
    problem: hasOwnProblem ? summary.problem : (problem ?? summary.problem),
    promotion: status,
    nextRunAt: earliest(summary.nextRunAt, wakeAt),
  };
}

function holdOf(key: string, subscription: Subscription, gate: Gate): PromotionInput["hold"] {
  const pin = ownPinOf(subscription);
  if (pin === annotations.pinnedRevision || pin === annotations.pinnedOver)
    return {
      why: `a rollback has pinned this Subscription; to undo that: fleetsync rollback ${key} --unpin`,
      isFirm: false,
    };
  if (pin) return { why: `the annotation ${pin} pins this Subscription; remove it`, isFirm: true };
  if (gate.state === "open") return undefined;
  return { why: whyClosed(gate), isFirm: false };
}
