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
import type { Member } from "../runtime.ts";
import { channelOf } from "../settings.ts";

export interface NeighbourOptions {
  readonly subscriptions: Informer<Subscription>;
  readonly channels: Informer<Channel>;
  isNeighbour(subscription: Subscription): boolean;
  /** A member that reads its source, and that nothing reconciles. */
  track(subscription: Subscription): Member;
  /** Some Subscription of ours waits for another's next step. */
  isAnyoneWaiting(): boolean;
  /** Tells the controller of a Subscription that is newer than its watch. */
  assume(fresh: Subscription): void;
}

interface Followed {
  readonly member: Member;
  readonly firstRead: Promise<void>;
  cancelExpiry?: Cancel;
}

const followedFor = 10 * 60_000;
/** For a first reading. After it, a neighbour in another repository is taken to claim nothing. */
const patience = 30_000;

/**
 * Other shards' Subscriptions, read here only while an object may be passing between them and ours. Without this, a
 * file that moves across shards would be deleted by one before the other could take it.
 */
export class Neighbours {
  readonly #cluster: Cluster;
  readonly #options: NeighbourOptions;
  readonly #followed = new Map<string, Followed>();

  constructor(cluster: Cluster, options: NeighbourOptions) {
    this.#cluster = cluster;
    this.#options = options;
  }

  get members(): Member[] {
    return Array.from(this.#followed.values(), ({ member }) => member);
  }

  /** Starts following it if need be, so at first it has read nothing. Undefined unless another shard serves it. */
  meet(key: string): Member | undefined {
    const { isNeighbour, isAnyoneWaiting } = this.#options;
    const subscription = this.#options.subscriptions.get(key);
    if (!subscription || !isNeighbour(subscription)) return undefined;
    const followed = this.#followed.get(key) ?? this.#follow(subscription);
    this.#followed.set(key, followed);
    followed.cancelExpiry?.();
    followed.cancelExpiry = this.#cluster.clock.after(followedFor, () =>
      isAnyoneWaiting() ? this.meet(key) : this.#forget(key),
    );
    const { member } = followed;
    const candidate = member.tracker.attempt?.candidate;
    if (candidate?.revision === subscription.status?.revision) member.enforced = candidate;
    return member;
  }

  /** Those that could take what `leaver` is about to delete: they read its repository, or want something they lack. */
  async around(leaver: Member): Promise<Member[]> {
    await this.#checkStillOurs(leaver.subscription);
    const repository = this.#repositoryOf(leaver.subscription);
    const findKeys = (): string[] =>
      this.#options.subscriptions
        .items()
        .filter(this.#options.isNeighbour)
        .filter((each) => mayBeWanting(each) || this.#repositoryOf(each) === repository)
        .map(({ metadata }) => fullName(metadata));
    const keys = findKeys();
    const members = keys.flatMap((key) => this.meet(key) ?? []);
    await Promise.all(keys.map((key) => this.#followed.get(key)?.firstRead));
    const wasOneEdited = keys.some((key, index) => this.#followed.get(key)?.member !== members[index]);
    return wasOneEdited || findKeys().some((key) => !keys.includes(key)) ? this.around(leaver) : members;
  }

  /** Call on every change of a Subscription. */
  observe(key: string, hasSameSettings: (before: Subscription, after: Subscription) => boolean): void {
    const member = this.#followed.get(key)?.member;
    const current = this.#options.subscriptions.get(key);
    if (!member || !current || !hasSameSettings(member.subscription, current)) {
      this.#forget(key);
      return;
    }
    const known = [member.subscription.status?.attemptedRevision, member.tracker.attempt?.revision];
    member.subscription = current;
    if (!known.includes(current.status?.attemptedRevision)) member.tracker.follow(current);
  }

  stop(): void {
    for (const key of this.#followed.keys()) this.#forget(key);
  }

  #follow(subscription: Subscription): Followed {
    const member = this.#options.track(subscription);
    member.tracker.follow(subscription);
    const firstRead = unlessAborted(member.tracker.settled(), AbortSignal.timeout(patience)).catch(() => {});
    return { member, firstRead };
  }

  #forget(key: string): void {
    const followed = this.#followed.get(key);
    this.#followed.delete(key);
    followed?.cancelExpiry?.();
    followed?.member.tracker.stop();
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

function mayBeWanting({ status }: Subscription): boolean {
  const ready = findCondition(status?.conditions, "Ready");
  return ready?.status !== "True" && ready?.reason !== "FetchFailed";
}
