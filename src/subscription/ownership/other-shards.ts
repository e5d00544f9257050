import type { Channel } from "../../api/channel.ts";
import { findCondition } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { shardOf } from "../../api/shard.ts";
import { type Subscription, subscriptions } from "../../api/subscription.ts";
import { addressIn, repositoryOf } from "../../channel/address.ts";
import type { Cancel } from "../../kube/clock.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { unlessAborted } from "../../kube/concurrency.ts";
import type { Informer } from "../../kube/informer.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import { channelOf } from "../settings.ts";
import type { Claims } from "./claims.ts";

export interface OtherShardsOptions {
  readonly subscriptions: Informer<Subscription>;
  readonly channels: Informer<Channel>;
  isInOtherShard(subscription: Subscription): boolean;
  /** Makes a runtime that reads its source, and that nothing reconciles. */
  newRuntime(subscription: Subscription): SubscriptionRuntime;
  /** Some Subscription of ours waits for another's next step. */
  isAnyoneWaiting(): boolean;
  /** Tells the controller of a Subscription that is newer than its watch. */
  assume(fresh: Subscription): void;
}

interface Followed {
  readonly runtime: SubscriptionRuntime;
  readonly firstRead: Promise<void>;
  cancelExpiry?: Cancel;
}

const followedFor = 10 * 60_000;
/** After this, a Subscription on another repository that has not been read yet is taken to claim nothing. */
const firstReadTimeout = 30_000;

/**
 * Other shards' Subscriptions, read here only while an object may be passing between them and ours. Without this, a
 * file that moves across shards would be deleted by one before the other could take it.
 */
export class OtherShards {
  readonly #cluster: Cluster;
  readonly #options: OtherShardsOptions;
  readonly #followed = new Map<string, Followed>();

  constructor(cluster: Cluster, options: OtherShardsOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  get runtimes(): SubscriptionRuntime[] {
    return Array.from(this.#followed.values(), ({ runtime }) => runtime);
  }

  /** Starts following it if need be, so at first it has read nothing. Undefined unless another shard serves it. */
  claimsOf(key: string): Claims | undefined {
    const { isInOtherShard, isAnyoneWaiting } = this.#options;
    const subscription = this.#options.subscriptions.get(key);
    if (!subscription || !isInOtherShard(subscription)) return undefined;
    const followed = this.#followed.get(key) ?? this.#follow(subscription);
    this.#followed.set(key, followed);
    followed.cancelExpiry?.();
    followed.cancelExpiry = this.#cluster.clock.after(followedFor, () =>
      isAnyoneWaiting() ? this.claimsOf(key) : this.#forget(key),
    );
    const { runtime } = followed;
    const rendered = runtime.tracker.attempt?.rendered;
    if (rendered && rendered.revision === subscription.status?.revision) runtime.enforce(rendered);
    return runtime;
  }

  /** Those that could take what `owner` is about to delete: they read its repository, or want something they lack. */
  async around(owner: Claims): Promise<Claims[]> {
    await this.#checkStillOurs(owner.subscription);
    const repository = this.#repositoryOf(owner.subscription);
    const findKeys = (): string[] =>
      this.#options.subscriptions
        .items()
        .filter(this.#options.isInOtherShard)
        .filter((each) => mayLackObjects(each) || this.#repositoryOf(each) === repository)
        .map(({ metadata }) => fullName(metadata));
    const keys = findKeys();
    const peers = keys.flatMap((key) => this.claimsOf(key) ?? []);
    await Promise.all(keys.map((key) => this.#followed.get(key)?.firstRead));
    const wasOneEdited = keys.some((key, index) => this.#followed.get(key)?.runtime !== peers[index]);
    return wasOneEdited || findKeys().some((key) => !keys.includes(key)) ? this.around(owner) : peers;
  }

  /** Call on every change of a Subscription. */
  observe(key: string): void {
    const runtime = this.#followed.get(key)?.runtime;
    const current = this.#options.subscriptions.get(key);
    const known = [runtime?.subscription.status?.attemptedRevision, runtime?.tracker.attempt?.revision];
    if (!runtime || !current || runtime.update(current)) this.#forget(key);
    else if (!known.includes(current.status?.attemptedRevision)) runtime.reload();
  }

  stop(): void {
    for (const key of this.#followed.keys()) this.#forget(key);
  }

  #follow(subscription: Subscription): Followed {
    const runtime = this.#options.newRuntime(subscription);
    runtime.reload();
    const firstRead = unlessAborted(runtime.tracker.settled(), AbortSignal.timeout(firstReadTimeout)).catch(() => {});
    return { runtime, firstRead };
  }

  #forget(key: string): void {
    const followed = this.#followed.get(key);
    this.#followed.delete(key);
    followed?.cancelExpiry?.();
    followed?.runtime.tracker.stop();
  }

  /** A shard whose watch has stalled would prune by settings that the Subscription's new shard has left behind. */
  async #checkStillOurs(subscription: Subscription): Promise<void> {
    const { client, fence } = this.#cluster;
    const fresh = fence && (await client.get(subscriptions, subscription.metadata));
    if (!fresh || shardOf(fresh) === shardOf(subscription)) return;
    this.#options.assume(fresh);
    throw new Problem("SyncFailed", "it has moved to another shard");
  }

  #repositoryOf(subscription: Subscription): string | undefined {
    const channel = this.#options.channels.get(channelOf(subscription));
    const address = channel && addressIn(channel.spec.pathname);
    return address && repositoryOf(address);
  }
}

function mayLackObjects({ status }: Subscription): boolean {
  const ready = findCondition(status?.conditions, "Ready");
  return ready?.status !== "True" && ready?.reason !== "FetchFailed";
}
