import { type Channel, channels } from "../api/channel.ts";
import { defaultHealthRules, noHealthRules } from "../api/keys.ts";
import { fullName, parseFullName } from "../api/object.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import type { SubscriptionStatus } from "../api/subscription-status.ts";
import { subscriptionStatuses } from "../api/subscription-status.ts";
import type { Pipeline } from "../apply/pipeline.ts";
import { HealthRules } from "../apply/rules/custom-health.ts";
import type { Sources } from "../channel/sources.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { KeysOf } from "../kube/control-loop.ts";
import { LoopController } from "../kube/control-loop.ts";
import type { Informer } from "../kube/informer.ts";
import type { GiveWay } from "../kube/work-queue.ts";
import { LazyFleet } from "./context.ts";
import { HealthRuleSource } from "./health-rules.ts";
import { recordStep } from "./ocm/metrics.ts";
import type { Claims } from "./ownership/claims.ts";
import { OtherShards } from "./ownership/other-shards.ts";
import { Peers } from "./ownership/peers.ts";
import type { TrustOptions } from "./ownership/trust.ts";
import { Waiters } from "./ownership/waiters.ts";
import { Upstreams } from "./promotion/upstreams.ts";
import type { ReconcileContext } from "./reconcile.ts";
import { Reconciler } from "./reconcile.ts";
import { hasFinalizer } from "./removal.ts";
import type { RenderEnvironment } from "./render/environment.ts";
import { inventoryOwner, SubscriptionRuntime } from "./runtime.ts";
import { approvalIn, channelOf, secondaryChannelOf, settingsDigest } from "./settings.ts";
import type { RenderedRevision, TrackerOptions } from "./source/tracker.ts";
import { identityOf } from "./status/metrics.ts";

export interface SubscriptionControllerOptions {
  readonly trust: TrustOptions;
  readonly environment: RenderEnvironment;
  /** The ConfigMap of health rules, as `namespace/name`, or `none`. */
  readonly healthRules?: string;
  /** Which Subscriptions this process reconciles. It still sees the others, as owners. */
  serves(subscription: Subscription): boolean;
  /** Which ones another shard of this hub reconciles. */
  isInOtherShard(subscription: Subscription): boolean;
}

/** Turns watch events and new revisions into reconciles of Subscriptions. `reconcile.ts` has what each one does. */
export class SubscriptionController extends LoopController {
  readonly #options: SubscriptionControllerOptions;
  readonly #sources: Sources;
  readonly #context: ReconcileContext;
  readonly #subscriptions: Informer<Subscription>;
  readonly #channels: Informer<Channel>;
  readonly #otherShards: OtherShards;
  #details: Informer<SubscriptionStatus> | undefined;
  readonly #healthRules: HealthRuleSource | undefined;
  readonly #reconcilers = new Map<string, Reconciler>();
  readonly #waiters = new Waiters((key) => this.loop.add(key));
  readonly #claims = new Map<string, Claims>();
  /** Subscriptions that were deleted without our finalizer. Their objects stay, and their inventories go. */
  readonly #deleted = new Map<string, Subscription>();

  constructor(cluster: Cluster, pipeline: Pipeline, sources: Sources, options: SubscriptionControllerOptions) {
    super(cluster, "subscription", { concurrency: 16, conflictRetry: "backoff" });
    const { loop } = this;
    this.#options = options;
    this.#sources = sources;
    this.#subscriptions = loop.watch(subscriptions, (_before, _after, key) => this.#observe(key), { replay: true });
    this.#channels = loop.watch(channels, (before, after, name) => this.#channelChanged(before, after, name));
    const { healthRules = defaultHealthRules } = options;
    if (healthRules !== noHealthRules)
      this.#healthRules = new HealthRuleSource(cluster, loop, healthRules, () => [...this.#reconcilers.keys()]);
    this.#otherShards = new OtherShards(cluster, {
      subscriptions: this.#subscriptions,
      channels: this.#channels,
      isInOtherShard: options.isInOtherShard,
      newRuntime: (each) => this.#newRuntime(each, { onAttempt: () => this.#waiters.changed(fullName(each.metadata)) }),
      isAnyoneWaiting: () => !this.#waiters.isEmpty,
      assume: (fresh) => this.#context.assume(fresh),
    });
    this.#context = {
      cluster,
      pipeline,
      peers: new Peers(this.#claims, (key) => this.#subscriptions.get(key), this.#otherShards),
      upstreams: new Upstreams(
        (key) => this.#subscriptions.get(key),
        (key) => this.#details?.get(key),
      ),
      fleet: new LazyFleet(cluster, (key) => {
        loop.add(key);
        this.#waiters.changed(key);
      }),
      findChannel: (name) => this.#channels.get(name),
      wake: (key) => loop.add(key),
      waiters: this.#waiters,
      lacksDetails: (key) => this.#details !== undefined && !this.#details.unlisted && !this.#details.get(key),
      assume: (stored) => {
        this.#subscriptions.assume(stored);
        for (const key of this.#observe(fullName(stored.metadata))) loop.add(key);
      },
    };
    loop.onStop(() => {
      for (const reconciler of this.#reconcilers.values()) reconciler.stop();
      this.#otherShards.stop();
      this.#context.fleet.stop();
    });
  }

  protected override async started(): Promise<void> {
    const statusChanged: KeysOf<SubscriptionStatus> = (_before, after, key) => {
      // On OCM's own CRD it carries the healthy revisions.
      if (after) return this.#context.upstreams.followersOf(key);
      this.#reconcilers.get(key)?.reporter.details.forget();
      return [key];
    };
    this.#details = this.loop.watch(subscriptionStatuses, statusChanged, { metadataOnly: true, optional: true });
    this.loop.onStop(this.cluster.onDiscoveryChanged(() => this.#kindsChanged()));
  }

  protected async reconcile(key: string, signal: AbortSignal, giveWay: GiveWay): Promise<number | undefined> {
    const rules = (await this.#healthRules?.read()) ?? HealthRules.none;
    this.#context.pipeline.useHealthRules(rules);
    this.#context.fleet.useHealthRules(rules);
    const reconciler = this.#reconcilers.get(key);
    if (reconciler) return reconciler.reconcile(signal, giveWay);

    this.#waiters.remove(key);
    this.cluster.metrics.forget(identityOf({ metadata: parseFullName(key) }));
    const deleted = this.#deleted.get(key);
    if (!deleted) return undefined;
    const { pipeline } = this.#context;
    await (await pipeline.open(inventoryOwner(deleted), () => {})).inventory.discard();
    pipeline.close(inventoryOwner(deleted));
    this.#deleted.delete(key);
    return undefined;
  }

  /** Call on every change of a Subscription. Returns the keys to reconcile. */
  #observe(key: string): string[] {
    return [...this.#context.upstreams.observe(key), ...this.#updateReconciler(key)];
  }

  /** Brings a Subscription's reconciler in line with the watch cache. Returns the keys to reconcile. */
  #updateReconciler(key: string): string[] {
    const current = this.#subscriptions.get(key);
    const served = current && this.#options.serves(current) ? current : undefined;
    this.#otherShards.observe(key);
    const known = this.#reconcilers.get(key)?.runtime.subscription;
    if (known && known.metadata.uid !== served?.metadata.uid) this.#drop(key, known, current);
    if (!served) {
      this.#waiters.changed(key);
      return [];
    }

    const before = this.#reconcilers.get(key)?.runtime.subscription;
    const reconciler = this.#reconcilers.get(key) ?? this.#add(key, served);
    const { runtime, reporter, remover } = reconciler;
    const isEdited = runtime.update(served);
    remover.observe(before);
    if (!before || isEdited) {
      if (!served.metadata.deletionTimestamp) runtime.reload();
      this.loop.preempt(key);
      this.#waiters.changed(key);
      return [];
    }
    if (approvalIn(before) !== approvalIn(served) || (hasFinalizer(before) && !hasFinalizer(served))) return [key];
    void reporter
      .isOverwritten(() => runtime.subscription)
      .then((isOverwritten) => isOverwritten && this.loop.add(key));
    return [];
  }

  #add(key: string, subscription: Subscription): Reconciler {
    const { events, metrics } = this.cluster;
    let announced: RenderedRevision | undefined;
    const runtime = this.#newRuntime(subscription, {
      onFallback: (message) => events.record(runtime.subscription, "Warning", "SecondaryChannel", message),
      onPull: (hasFailed, startedAt) => recordStep(metrics, subscription, "pull", hasFailed, startedAt),
      onAttempt: () => {
        const rendered = runtime.tracker.attempt?.rendered;
        if (rendered && rendered !== announced) this.loop.preempt(key);
        else this.loop.add(key);
        announced = rendered;
        this.#waiters.changed(key);
      },
    });
    const reconciler = new Reconciler(this.#context, runtime);
    this.#reconcilers.set(key, reconciler);
    this.#claims.set(key, runtime);
    this.#deleted.delete(key);
    return reconciler;
  }

  /** `known` has been deleted, replaced, or moved to another process. `current` is what now has its name. */
  #drop(key: string, known: Subscription, current: Subscription | undefined): void {
    this.#reconcilers.get(key)?.stop();
    this.#reconcilers.delete(key);
    this.#claims.delete(key);
    if (current) this.#context.pipeline.close(inventoryOwner(current));
    else this.#deleted.set(key, known);
    this.loop.preempt(key);
  }

  #newRuntime(
    subscription: Subscription,
    listeners: Pick<TrackerOptions, "onAttempt" | "onFallback" | "onPull">,
  ): SubscriptionRuntime {
    const { trust, environment } = this.#options;
    const { findChannel, cluster } = this.#context;
    const options = { sources: this.#sources, clock: cluster.clock, trust, environment, findChannel };
    return new SubscriptionRuntime(subscription, {
      ...options,
      ...listeners,
      fetchChannel: (name) => this.#fetchChannel(name),
    });
  }

  /** A Channel that is applied with its Subscription may reach the watch later, which must raise no alarm. */
  async #fetchChannel(name: string): Promise<void> {
    const fresh = await this.cluster.client.get(channels, parseFullName(name)).catch(() => undefined);
    if (fresh) this.#channels.assume(fresh);
  }

  /** A chart may ask which kinds there are, and delivery to managed clusters goes by the hub's. */
  #kindsChanged(): void {
    for (const [key, { runtime, destinations }] of this.#reconcilers) {
      runtime.tracker.renderAgain();
      if (destinations.forgetKinds()) this.loop.add(key);
    }
  }

  /** Its own Subscriptions are reconciled once they have read it again. Those promoted from them may now have another source. */
  #channelChanged(before: Channel | undefined, after: Channel | undefined, name: string): string[] {
    if (before && after && settingsDigest(before) === settingsDigest(after)) return [];
    const served = Array.from(this.#reconcilers.values(), ({ runtime }) => runtime);
    for (const runtime of [...served, ...this.#otherShards.runtimes]) {
      const { subscription, tracker } = runtime;
      const isOwn = [channelOf(subscription), secondaryChannelOf(subscription)].includes(name);
      if (isOwn && !(after && !before && tracker.hasRead(after))) runtime.reload();
    }
    return this.#context.upstreams.followersOfChannel(name);
  }
}
