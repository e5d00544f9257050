import { type Channel, channels } from "../api/channel.ts";
import { fullName, parseFullName } from "../api/object.ts";
import { asProblem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { subscriptionStatuses } from "../api/subscription-status.ts";
import type { Pipeline } from "../apply/pipeline.ts";
import type { Sources } from "../channel/sources.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import type { SharedWatch } from "../kube/watches.ts";
import { WorkQueue } from "../kube/work-queue.ts";
import type { Context } from "./context.ts";
import { hasFinalizer } from "./finalizer.ts";
import type { FleetDelivery } from "./fleet/destination.ts";
import type { Fleet } from "./fleet/fleet.ts";
import { recordReconcile, recordStep } from "./ocm/metrics.ts";
import { Neighbours } from "./ownership/other-shards.ts";
import { Peers } from "./ownership/peers.ts";
import { Rights, type TrustOptions } from "./ownership/trust.ts";
import { Sync } from "./reconcile.ts";
import { remove, witnessDeletion } from "./removal.ts";
import type { RenderEnvironment } from "./render/environment.ts";
import { inventoryOwner, type Member } from "./runtime.ts";
import { approvalIn, channelOf, secondaryChannelOf, settingsDigest } from "./settings.ts";
import { type ReadResult, Tracker, type TrackerOptions } from "./source/tracker.ts";
import { dependsOnOthers, type Summary } from "./status/conditions.ts";
import { identityOf } from "./status/metrics.ts";
import { Reporter } from "./status/reporter.ts";

export interface SubscriptionOptions {
  readonly trust: TrustOptions;
  readonly environment: RenderEnvironment;
  /** Which Subscriptions this process reconciles. It still sees the others, as owners. */
  serves(subscription: Subscription): boolean;
  /** Which ones another shard of this hub reconciles. */
  isNeighbour(subscription: Subscription): boolean;
}

const concurrency = 16;

/** Turns watch events and new revisions into reconciles of Subscriptions. */
export class SubscriptionController {
  readonly #options: SubscriptionOptions;
  readonly #sources: Sources;
  readonly #context: Context;
  readonly #members = new Map<string, Member>();
  /** Subscriptions that vanished without our finalizer. Their objects stay, and their inventories go. */
  readonly #departed = new Map<string, Subscription>();
  readonly #subscriptions: SharedWatch<Subscription>;
  readonly #channels: SharedWatch<Channel>;
  readonly #queue: WorkQueue;
  readonly #neighbours: Neighbours;
  #stopListening: (() => void)[] = [];
  #fleet: Fleet | undefined;

  constructor(cluster: Cluster, pipeline: Pipeline, sources: Sources, options: SubscriptionOptions) {
    const { clock, log, metrics, watches } = cluster;
    this.#options = options;
    this.#sources = sources;
    this.#subscriptions = watches.open(subscriptions);
    this.#channels = watches.open(channels);
    this.#queue = new WorkQueue({
      name: "subscription",
      metrics,
      reconcile: (key, signal) => this.#reconcile(key, signal),
      concurrency,
      clock,
      log,
    });
    const { informer } = this.#subscriptions;
    this.#neighbours = new Neighbours(cluster, {
      subscriptions: informer,
      channels: this.#channels.informer,
      isNeighbour: options.isNeighbour,
      track: (each) => this.#track(each, { onAttempt: () => this.#wakeWaiters(fullName(each.metadata)) }),
      isAnyoneWaiting: () => [...this.#members.values()].some(({ waitsOnOthers }) => waitsOnOthers),
      assume: (fresh) => this.#context.assume(fresh),
    });
    this.#context = {
      cluster,
      pipeline,
      peers: new Peers(cluster, this.#members, (key) => informer.get(key), this.#neighbours),
      fleetOf: (member) => this.#fleetOf(member),
      wake: (key) => this.#queue.add(key),
      assume: (stored) => {
        informer.assume(stored);
        this.#observe(fullName(stored.metadata));
      },
    };
  }

  /** Resolves once the controller is at work. Until its CRDs exist, it waits. */
  async start(): Promise<void> {
    const { informer } = this.#subscriptions;
    if (!(await informer.listed()) || !(await this.#channels.informer.listed())) return;
    const details = this.#context.cluster.watches.open(subscriptionStatuses, { metadataOnly: true });
    this.#stopListening = [
      details.release,
      this.#context.cluster.onKindsChanged(() => this.#kindsChanged()),
      details.informer.listen((_before, after, key) => {
        if (after) return;
        this.#members.get(key)?.reporter.forgetDetails();
        this.#queue.add(key);
      }),
      informer.listen((_before, _after, key) => this.#observe(key)),
      this.#channels.informer.listen((before, after, name) => this.#channelChanged(before, after, name)),
    ];
    for (const { metadata } of informer.items()) this.#observe(fullName(metadata));
  }

  async stop(): Promise<void> {
    for (const stop of this.#stopListening) stop();
    await this.#queue.stop();
    for (const member of this.#members.values()) retire(member);
    this.#neighbours.stop();
    this.#fleet?.stop();
    this.#subscriptions.release();
    this.#channels.release();
  }

  /** Brings a member in line with the watch cache. */
  #observe(key: string): void {
    const current = this.#subscriptions.informer.get(key);
    const served = current && this.#options.serves(current) ? current : undefined;
    const known = this.#members.get(key);
    this.#neighbours.observe(key, (before, after) => settingsDigest(before) === settingsDigest(after));
    if (known && known.subscription.metadata.uid !== served?.metadata.uid) {
      retire(known);
      this.#members.delete(key);
      if (current) this.#context.pipeline.close(inventoryOwner(current));
      else this.#departed.set(key, known.subscription);
      this.#queue.preempt(key);
    }
    if (!served) {
      this.#wakeWaiters(key);
      return;
    }

    const before = this.#members.get(key)?.subscription;
    const member = this.#members.get(key) ?? this.#admit(key, served);
    member.subscription = served;
    witnessDeletion(member, before);
    if (!before || settingsDigest(before) !== settingsDigest(served)) {
      member.rights = new Rights(served, this.#options.trust);
      if (!served.metadata.deletionTimestamp) member.tracker.follow(served);
      this.#queue.preempt(key);
      this.#wakeWaiters(key);
    } else if (approvalIn(before) !== approvalIn(served) || (hasFinalizer(before) && !hasFinalizer(served))) {
      this.#queue.add(key);
    } else {
      void member.reporter.isForeign(() => member.subscription).then((isForeign) => isForeign && this.#queue.add(key));
    }
  }

  #admit(key: string, subscription: Subscription): Member {
    const { events, metrics } = this.#context.cluster;
    let announced: ReadResult | undefined;
    const member = this.#track(subscription, {
      onFallback: (message) => events.record(member.subscription, "Warning", "SecondaryChannel", message),
      onPull: (hasFailed, startedAt) => recordStep(metrics, subscription, "pull", hasFailed, startedAt),
      onAttempt: () => {
        const { attempt } = member.tracker;
        const isNewRevision = attempt?.candidate !== undefined && attempt.candidate !== announced?.candidate;
        announced = attempt;
        if (isNewRevision) this.#queue.preempt(key);
        else this.#queue.add(key);
        this.#wakeWaiters(key);
      },
    });
    this.#members.set(key, member);
    this.#departed.delete(key);
    return member;
  }

  #track(subscription: Subscription, listeners: Pick<TrackerOptions, "onAttempt" | "onFallback" | "onPull">): Member {
    const { cluster } = this.#context;
    const tracker = new Tracker({
      sources: this.#sources,
      clock: cluster.clock,
      environment: this.#options.environment,
      findChannel: (name) => this.#channels.informer.get(name),
      isTrusted: () => member.rights.trusted,
      enforcedRevision: () => member.enforced?.revision,
      ...listeners,
    });
    const member: Member = {
      subscription,
      tracker,
      reporter: new Reporter(cluster),
      rights: new Rights(subscription, this.#options.trust),
    };
    return member;
  }

  /** Loaded here, so that a hub which serves only its own cluster does not pay for the code. */
  async #fleetOf(member: Member): Promise<FleetDelivery> {
    const [{ Fleet }, { FleetDelivery }] = await Promise.all([
      import("./fleet/fleet.ts"),
      import("./fleet/destination.ts"),
    ]);
    this.#fleet ??= new Fleet(
      this.#context.cluster,
      (key) => this.#queue.add(key),
      (key) => this.#wakeWaiters(key),
    );
    member.fleet ??= new FleetDelivery(this.#context, member, this.#fleet);
    return member.fleet;
  }

  /** A chart may ask which kinds there are, and delivery to managed clusters goes by the hub's. */
  #kindsChanged(): void {
    for (const [key, { tracker, fleet }] of this.#members) {
      tracker.renderAgain();
      if (fleet?.surveyor.forgetKinds()) this.#queue.add(key);
    }
  }

  #channelChanged(before: Channel | undefined, after: Channel | undefined, name: string): void {
    if (before && after && settingsDigest(before) === settingsDigest(after)) return;
    for (const { subscription, tracker } of [...this.#members.values(), ...this.#neighbours.members]) {
      if ([channelOf(subscription), secondaryChannelOf(subscription)].includes(name)) tracker.follow(subscription);
    }
  }

  /** Something changed about `cause` that could end another Subscription's conflict, handover or wait. */
  #wakeWaiters(cause: string): void {
    for (const [key, { waitsOnOthers }] of this.#members) if (waitsOnOthers && key !== cause) this.#queue.add(key);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const member = this.#members.get(key);
    if (!member) return this.#forget(key);
    const { subscription, reporter, tracker } = member;
    const { attempt } = tracker;
    const report = (summary: Summary): Promise<boolean> => reporter.report(subscription, summary, this.#context.assume);

    const { metrics } = this.#context.cluster;
    const startedAt = performance.now();
    let summary: Summary | undefined;
    // Set for the length of the run, so that news which arrives during it is not missed.
    member.waitsOnOthers = true;
    try {
      summary = subscription.metadata.deletionTimestamp
        ? await remove(this.#context, member, signal)
        : await new Sync(this.#context, member, signal).run();
    } catch (error) {
      member.readyFor = undefined;
      if (!signal.aborted) member.fleet?.suspend();
      if (!signal.aborted && !hasStatus(error, 409)) {
        recordReconcile(metrics, subscription, undefined, startedAt);
        const appliedRevision = subscription.status?.revision;
        await report({
          problem: asProblem(error, "SyncFailed"),
          appliedRevision,
          attemptedRevision: attempt?.revision,
        });
      }
      throw error;
    }
    member.waitsOnOthers = summary !== undefined && dependsOnOthers(summary);
    if (!summary) return undefined;

    recordReconcile(metrics, subscription, summary, startedAt);
    const wasReadyFor = member.readyFor;
    member.readyFor = (await report(summary)) ? attempt : undefined;
    if (member.readyFor !== wasReadyFor) this.#wakeWaiters(key);
    const times = [summary.nextRunAt, summary.result?.retryAt, summary.fleet?.wakeAt].filter(
      (time) => time !== undefined,
    );
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  async #forget(key: string): Promise<undefined> {
    this.#context.cluster.metrics.forget(identityOf({ metadata: parseFullName(key) }));
    const departed = this.#departed.get(key);
    if (!departed) return;
    const { pipeline } = this.#context;
    await (await pipeline.open(inventoryOwner(departed), () => {})).inventory.discard();
    pipeline.close(inventoryOwner(departed));
    this.#departed.delete(key);
  }
}

function retire({ tracker, fleet }: Member): void {
  tracker.stop();
  fleet?.stop();
}
