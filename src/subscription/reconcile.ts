import { finalizers } from "../api/keys.ts";
import { asProblem, Problem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import type { AppliedSet } from "../apply/applied-set.ts";
import { earliest } from "../kube/control-loop.ts";
import { hasStatus } from "../kube/errors.ts";
import { setFinalizer } from "../kube/finalizers.ts";
import type { GiveWay } from "../kube/work-queue.ts";
import { isHealthyWhereReachable } from "../verdict/subscription.ts";
import { ApprovalKeeper } from "./approval-keeper.ts";
import { type ChosenRevision, chooseRevision } from "./choose-revision.ts";
import type { DeliveryResult } from "./destination.ts";
import { mergeResults } from "./destination.ts";
import { Destinations } from "./destinations.ts";
import { rolloutSettingsOf } from "./fleet/rollout/settings.ts";
import { importMarkedObjects } from "./ocm/import-inventory.ts";
import { recordReconcile } from "./ocm/metrics.ts";
import { namespaceOf } from "./ownership/claims.ts";
import { trustRecordOf } from "./ownership/trust.ts";
import type { Waiters } from "./ownership/waiters.ts";
import { nextSoakEnd } from "./promotion/healthy-revisions.ts";
import { Promoter, type PromotionContext, withPromotion } from "./promotion/promoter.ts";
import { hasFinalizer } from "./removal.ts";
import { Remover } from "./remover.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import { inventoryOwner } from "./runtime.ts";
import type { ClosedGate } from "./schedule/gate.ts";
import { gateOf, pollsOnOpening } from "./schedule/gate.ts";
import { channelOf, noPlacement, type SyncSettings, syncSettingsOf } from "./settings.ts";
import type { ReadResult } from "./source/tracker.ts";
import { conditionsOf, dependsOnOthers, type Summary } from "./status/conditions.ts";
import { recordWrites } from "./status/events.ts";
import { type ReportContext, Reporter } from "./status/reporter.ts";
import { advanceIfUnchanged, appliedRevisionOf } from "./unchanged-revision.ts";

export interface ReconcileContext extends PromotionContext, ReportContext {
  readonly waiters: Waiters;
}

/** Reconciles one Subscription: gate, revision, deliver, report. */
export class Reconciler {
  readonly runtime: SubscriptionRuntime;
  readonly destinations: Destinations;
  readonly reporter: Reporter;
  readonly remover: Remover;
  readonly #context: ReconcileContext;
  readonly #approvals: ApprovalKeeper;
  readonly #promoter: Promoter;
  #isStopped = false;
  #wasClosed = false;
  #hasCheckedForOcm = false;

  constructor(context: ReconcileContext, runtime: SubscriptionRuntime) {
    this.#context = context;
    this.runtime = runtime;
    this.destinations = new Destinations(context, runtime);
    this.#approvals = new ApprovalKeeper(context, runtime, context.assume);
    this.#promoter = new Promoter(context, runtime);
    this.reporter = new Reporter(context);
    this.remover = new Remover(context.cluster, runtime, this.destinations);
  }

  /** Returns the time at which to run again. */
  async reconcile(signal: AbortSignal, giveWay: GiveWay): Promise<number | undefined> {
    const { key, subscription, tracker } = this.runtime;
    const run = { subscription, attempt: tracker.attempt, startedAt: performance.now() };
    const setWaiting = this.#context.waiters.begin(key);
    const work = subscription.metadata.deletionTimestamp ? this.#remove(signal) : this.#sync(signal);
    const summary = await work.catch((error: unknown) => this.#reportError(run, error, signal));
    setWaiting(summary !== undefined && dependsOnOthers(summary));
    return summary && this.#report(run, summary, giveWay);
  }

  /** Undefined means that there is nothing to report until the source has been read. */
  async #sync(signal: AbortSignal): Promise<Summary | undefined> {
    const set = await this.#openSet();
    const gateNotices = await this.destinations.sendGate(set.inventory, signal);
    const gate = gateOf(this.runtime.subscription, this.#context.cluster.clock.now());
    const promotion = await this.#promoter.reconcile(set.inventory.checkpoint, gate);
    if (promotion === "moved") return undefined;
    const summary = await (gate.state === "open"
      ? this.#untilClosed(gate.until, signal, (open) => this.#deliver(set, open))
      : this.#observe(set, gate, signal));
    const attemptedRevision = this.runtime.tracker.attempt?.revision;
    const { revision: appliedRevision, sameObjectsAs } = appliedRevisionOf(set.inventory, this.runtime);
    const lastChange = set.inventory.checkpoint.change?.commit;
    const known = { appliedRevision, sameObjectsAs, attemptedRevision, lastChange };
    return summary && withPromotion({ ...known, nextRunAt: gate.until, gateNotices, ...summary }, promotion);
  }

  // Gate

  /** Runs `work` with a signal that also aborts when the time window closes. */
  async #untilClosed(
    closesAt: number | undefined,
    signal: AbortSignal,
    work: (signal: AbortSignal) => Promise<Summary | undefined>,
  ): Promise<Summary | undefined> {
    const { cluster, wake, findChannel } = this.#context;
    const { key, subscription, tracker } = this.runtime;
    if (this.#wasClosed && !tracker.isOutdated && pollsOnOpening(subscription, findChannel(channelOf(subscription))))
      this.runtime.reload();
    this.#wasClosed = false;

    const closing = new AbortController();
    const { clock } = cluster;
    const cancel = closesAt === undefined ? undefined : clock.after(closesAt - clock.now(), () => closing.abort());
    try {
      return await work(AbortSignal.any([signal, closing.signal]));
    } catch (error) {
      if (!closing.signal.aborted) throw error;
      wake(key);
      return undefined;
    } finally {
      cancel?.();
    }
  }

  /** Nothing may be written. A paused Subscription is left alone, and one outside its time window is still watched. */
  async #observe(set: AppliedSet, gate: ClosedGate, signal: AbortSignal): Promise<Summary | undefined> {
    const { subscription, tracker } = this.runtime;
    this.destinations.suspend();
    if (set.inventory.size > 0 || set.inventory.checkpoint.fleet) await this.#addFinalizer();
    if (gate.state !== "closed") return { problem: gate.problem, blocked: gate.state === "invalid" ? {} : undefined };

    this.#wasClosed = true;
    const blocked = { message: gate.message, opensAt: gate.until };
    const settings = readSettings(subscription);
    if (settings instanceof Problem) return { problem: settings, blocked };
    if (!settings.destination) return { problem: noPlacement, blocked };
    if (tracker.isOutdated || !tracker.attempt) return undefined;
    const { problem, rendered, revision } = tracker.attempt;
    const destination = await this.destinations.get(settings.destination);
    const result = await destination.observe({ set, settings, signal }, problem ? undefined : rendered);
    return { problem, result, enforcedRevision: result?.revision, attemptedRevision: revision, blocked };
  }

  // Deliver

  async #deliver(set: AppliedSet, signal: AbortSignal): Promise<Summary | undefined> {
    const { runtime, destinations } = this;
    const { subscription, tracker } = runtime;
    const { inventory } = set;
    const settings = readSettings(subscription);
    if (settings instanceof Problem) return { problem: settings };
    const { destination: name } = settings;
    const { attempt } = tracker;
    if (name && !tracker.isOutdated && runtime.mayLagBehind(inventory)) runtime.reload();
    if (name && (tracker.isOutdated || !attempt)) return undefined;

    const context = { ...this.#context, runtime, destinations, approvals: this.#approvals };
    const { rendered, problem, held }: ChosenRevision =
      name && attempt ? await chooseRevision(context, name, attempt, inventory) : {};
    const revision = rendered?.revision ?? inventory.checkpoint.revision ?? "none";
    const order = await this.#approvals.orderFor(revision);
    const request = { set, settings, mayPrune: !problem, order, signal };
    let result: DeliveryResult | undefined;
    if (name && rendered) {
      await this.#addFinalizer();
      inventory.record({
        trust: trustRecordOf(runtime.trust, namespaceOf(runtime)),
        releaseMirror: runtime.releaseMirror,
      });
      if (name === "local") advanceIfUnchanged(inventory, runtime);
      result = await (await destinations.get(name)).apply(request, rendered);
    }
    for (const former of await destinations.inUse(inventory, name)) {
      const withdrawn = await former.withdraw(request);
      result = result && withdrawn ? mergeResults(result, withdrawn) : (result ?? withdrawn);
    }

    if (order && !problem) await this.#approvals.removeIfSpent(result);
    const attemptedRevision = attempt?.revision;
    if (held)
      return {
        problem,
        result: { notices: [], ...result, held },
        enforcedRevision: attemptedRevision,
        attemptedRevision,
      };
    return { problem: name ? problem : noPlacement, result, enforcedRevision: revision, attemptedRevision };
  }

  async #remove(signal: AbortSignal): Promise<Summary | undefined> {
    return hasFinalizer(this.runtime.subscription) ? this.remover.remove(await this.#openSet(), signal) : undefined;
  }

  // Report

  async #report(
    { subscription, attempt, startedAt }: Run,
    summary: Summary,
    giveWay: GiveWay,
  ): Promise<number | undefined> {
    const { cluster, upstreams, waiters } = this.#context;
    const { key } = this.runtime;
    const { result } = summary;
    recordReconcile(cluster.metrics, subscription, summary, startedAt);
    if (result?.objects) recordWrites(cluster, subscription, result.objects);
    const conditions = conditionsOf(summary, subscription.metadata);
    const isReady = conditions[0]?.status === "True";
    if (this.runtime.setReady(isReady ? attempt : undefined, isHealthyWhereReachable(conditions))) waiters.changed(key);

    // Other Subscriptions' objects go before good news, unless a promotion or a next step waits for it.
    const soaks = upstreams.soaksOn(key);
    const isGoodNews = isReady && result?.health?.reason !== "Failed";
    if (isGoodNews && soaks.length === 0 && result?.wakeAt === undefined) {
      await giveWay();
      // A report would now give the SubscriptionStatus back the owner that `--cascade=orphan` takes from it.
      if (this.#isStopped || this.runtime.subscription.metadata.deletionTimestamp) return undefined;
    }

    const now = cluster.clock.now();
    await this.reporter.report(subscription, { ...summary, soaks });
    const soakEnd = nextSoakEnd(this.reporter.status?.healthyRevisions ?? [], soaks, now);
    return earliest(summary.nextRunAt, result?.wakeAt, soakEnd);
  }

  /** Throws the error again, so that the queue retries. */
  async #reportError({ subscription, attempt, startedAt }: Run, error: unknown, signal: AbortSignal): Promise<never> {
    this.runtime.setReady(undefined);
    if (signal.aborted) throw error;
    this.destinations.suspend();
    if (hasStatus(error, 409)) throw error;
    recordReconcile(this.#context.cluster.metrics, subscription, undefined, startedAt);
    await this.reporter.report(subscription, {
      problem: asProblem(error, "SyncFailed"),
      appliedRevision: subscription.status?.revision,
      sameObjectsAs: subscription.status?.sameObjectsAs,
      promotion: this.reporter.status?.promotion,
      attemptedRevision: attempt?.revision,
    });
    throw error;
  }

  stop(): void {
    this.#isStopped = true;
    this.runtime.tracker.stop();
    this.destinations.stop();
  }

  /** The Subscription's objects, including on first sight those that OCM's controller applied for it. */
  async #openSet(): Promise<AppliedSet> {
    const { pipeline, cluster, wake } = this.#context;
    const { key, subscription } = this.runtime;
    const set = await pipeline.open(inventoryOwner(subscription), () => wake(key));
    if (!set.inventory.isStored && !this.#hasCheckedForOcm) {
      const packages = (await this.reporter.details.read(subscription))?.statuses?.packages ?? [];
      await importMarkedObjects(packages, set.inventory, this.destinations.local.policy("repair"), cluster.discovery);
    }
    this.#hasCheckedForOcm = true;
    return set;
  }

  async #addFinalizer(): Promise<void> {
    const { cluster, assume } = this.#context;
    const { subscription } = this.runtime;
    const stored = await setFinalizer(cluster.client, subscriptions, subscription, finalizers.prune, true);
    if (stored !== subscription) assume(stored);
  }
}

/** What a reconcile started from. */
interface Run {
  readonly subscription: Subscription;
  readonly attempt: ReadResult | undefined;
  readonly startedAt: number;
}

function readSettings(subscription: Subscription): SyncSettings | Problem {
  try {
    rolloutSettingsOf(subscription);
    return syncSettingsOf(subscription);
  } catch (error) {
    return asProblem(error, "InvalidSubscription");
  }
}
