import { findCondition } from "../../api/conditions.ts";
import { annotations, isPaused } from "../../api/keys.ts";
import { fullName, type ObjectRef, parseFullName, refKey } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { isSubscription } from "../../apply/rules/kinds.ts";
import type { CurrentOwner } from "../../apply/rules/ownership.ts";
import { isSubscriptionMark, markOn } from "../../apply/rules/ownership.ts";
import { isHealthyWhereReachable } from "../../verdict/subscription.ts";
import type { DestinationName } from "../settings.ts";
import { dependenciesOf, destinationOf } from "../settings.ts";
import type { RenderTarget } from "../source/variants.ts";
import type { Claims, Declares } from "./claims.ts";
import { namespaceOf } from "./claims.ts";
import type { OtherShards } from "./other-shards.ts";

/** A Subscription that may want some of the objects that another is about to delete. */
export interface NextOwner {
  readonly peer: Claims;
  /** The objects that it declares. */
  readonly declared: readonly ObjectRef[];
  /** Tells on which managed clusters it declares them. */
  readonly declares?: Declares;
  /** The objects that may have moved into files of its that cannot be read. */
  readonly inDoubt: readonly ObjectRef[];
}

/** Answers one Subscription's questions about the others. It sees them through their Claims alone. */
export class Peers {
  readonly #served: ReadonlyMap<string, Claims>;
  readonly #find: (key: string) => Subscription | undefined;
  readonly #otherShards: OtherShards | undefined;
  readonly #isHidden: (key: string) => boolean;

  /**
   * `served` are the Subscriptions of this process. `find` also knows those of other processes. `isHidden` is for a
   * plan: it names those that only its own account cannot render, and that would therefore hold up no real deletion.
   */
  constructor(
    served: ReadonlyMap<string, Claims>,
    find: (key: string) => Subscription | undefined,
    otherShards?: OtherShards,
    isHidden: (key: string) => boolean = () => false,
  ) {
    this.#isHidden = isHidden;
    this.#served = served;
    this.#find = find;
    this.#otherShards = otherShards;
  }

  exists(key: string): boolean {
    return this.#find(key) !== undefined;
  }

  labelsOf(key: string): Record<string, string> | undefined {
    return this.#find(key)?.metadata.labels;
  }

  /** Undefined for a Subscription whose source this process does not read. */
  claimsOf(key: string): Claims | undefined {
    return this.#served.get(key) ?? this.#otherShards?.claimsOf(key);
  }

  /** Who has the object that bears this mark on the hub's own cluster. An owner that cannot be asked still declares it. */
  currentOwner(mark: string | undefined, ref: ObjectRef): CurrentOwner {
    if (!mark) return { state: "none" };
    if (!isSubscriptionMark(mark)) return { state: "controller", mark };
    const { namespace, name } = parseFullName(mark);
    const subscription = this.#find(mark);
    if (!subscription) return { state: "gone", namespace };
    const peer = this.claimsOf(mark);
    const declares = !peer || (deliversTo("local", peer) && peer.mayDeclare(ref));
    return { state: isPaused(subscription) ? "paused" : "active", namespace, name, declares };
  }

  /**
   * The Subscriptions at a destination that may want what `owner` is about to delete. Those on the same repository are
   * asked about the owner's commit, so a moved file is seen in both places whichever syncs first.
   * With `"unknown"`, the owner cannot tell what it would delete, and all that the others declare is returned.
   */
  async findNextOwners(
    owner: Claims,
    destination: DestinationName,
    objects: readonly ObjectRef[] | "unknown",
    clustersOf: (peer: Claims) => Promise<readonly RenderTarget[]> = async () => [],
  ): Promise<NextOwner[]> {
    // The deletion of a Subscription must not wait for a peer that may never act.
    const isDeleted = owner.subscription.metadata.deletionTimestamp !== undefined;
    const others = (await this.#otherShards?.around(owner)) ?? [];
    const { position } = owner;
    const peers = [...this.#served.values(), ...others]
      .filter((peer) => peer !== owner && deliversTo(destination, peer) && !(isDeleted && isPaused(peer.subscription)))
      // One commit may have a thousand Subscriptions each ask about all the others.
      .filter((peer) => objects === "unknown" || !peer.isKnownToLack(position, objects));
    const ask = async (peer: Claims): Promise<NextOwner> => {
      const { declares, identities, isUnreadable } = await peer.declaredAt(position, await clustersOf(peer));
      const refs = objects === "unknown" ? identities() : objects;
      // The broken files of another namespace's tenant hold nothing up.
      // Nor does a Subscription that is itself to be pruned, as when its folder has gone.
      const isLeaving =
        objects !== "unknown" && objects.some((ref) => isSubscription(ref) && fullName(ref) === peer.key);
      const isInDoubt =
        isUnreadable && !isDeleted && !isLeaving && isTrustedBy(owner, peer) && !this.#isHidden(peer.key);
      return {
        peer,
        declared: await withoutStandby(
          owner,
          peer,
          refs.filter((ref) => declares(ref)),
        ),
        declares,
        inDoubt: isInDoubt ? refs.filter((ref) => !peer.rights.refuseDeletion(ref)) : [],
      };
    };
    const answers = await Promise.all(peers.map(ask));
    return answers.filter(({ declared, inDoubt }) => declared.length + inDoubt.length > 0);
  }

  /** Another Subscription on the owner's branch that destroys a cluster by the commits since `revision`. */
  async findOtherDestroyer(owner: Claims, curator: ObjectRef, revision: string): Promise<string | undefined> {
    for (const peer of [...this.#served.values(), ...((await this.#otherShards?.around(owner)) ?? [])]) {
      if (peer === owner || !isTrustedBy(owner, peer)) continue;
      const curators = await peer.destroysSince(owner.position, revision);
      if (curators.some((each) => fullName(each) !== fullName(curator))) return peer.key;
    }
    return undefined;
  }

  /** Why a Subscription may not move to a new revision yet. Undefined if all that it depends on is Ready and healthy. */
  dependencyProblem({ key, subscription }: Claims): Problem | undefined {
    const cycle = findCycle(key, (each) => {
      const found = this.#find(each);
      return found ? dependenciesOf(found) : [];
    });
    if (cycle) {
      const message = `${annotations.dependsOn} goes in a circle (${cycle.join(" -> ")}); remove one`;
      return new Problem("DependencyCycle", message);
    }
    for (const dependency of dependenciesOf(subscription)) {
      const why = this.#whyWaitFor(dependency, key);
      if (why) return new Problem("DependencyNotReady", `waits for Subscription ${dependency}, which ${why}`);
    }
    return undefined;
  }

  #whyWaitFor(key: string, dependant: string): string | undefined {
    const subscription = this.#find(key);
    if (!subscription) return "does not exist";
    const { conditions } = subscription.status ?? {};
    const ready = findCondition(conditions, "Ready");
    const { isReady, isHealthy } = this.#served.get(key) ?? {
      isReady: ready?.status === "True" && ready.observedGeneration === subscription.metadata.generation,
      isHealthy: isHealthyWhereReachable(conditions),
    };
    if (!isReady) return "is not Ready";
    // Its health includes that of a Subscription which it declares, so that one would wait for itself.
    return isHealthy || this.#ownersOf(dependant).has(key) ? undefined : "is not Healthy";
  }

  /** The Subscription that declares this one, the one that declares that, and so on. */
  #ownersOf(key: string): Set<string> {
    const chain = new Set([key]);
    for (const each of chain) {
      const subscription = this.#find(each);
      const mark = subscription && markOn(subscription);
      if (mark) chain.add(mark);
    }
    return chain;
  }
}

/** Why each object is left in place, by `refKey`. An object that a peer declares is reported as that peer's. */
export function reasonsToLeave(nextOwners: readonly NextOwner[]): Map<string, string> {
  const reasons = new Map<string, string>();
  for (const { peer, inDoubt } of nextOwners.toReversed())
    for (const ref of inDoubt)
      reasons.set(refKey(ref), `left until Subscription ${peer.key} can be rendered, since it may have moved there`);
  for (const { peer, declared } of nextOwners)
    for (const ref of declared) reasons.set(refKey(ref), `left for Subscription ${peer.key}, which declares it`);
  return reasons;
}

export function deliversTo(destination: DestinationName, { subscription }: Claims): boolean {
  return !subscription.metadata.deletionTimestamp && [destination, "both"].includes(destinationOf(subscription));
}

/** Whether `owner` takes the peer's word: the peer is trusted, or is in the same namespace. */
export function isTrustedBy(owner: Claims, peer: Claims): boolean {
  return peer.rights.trusted || namespaceOf(peer) === namespaceOf(owner);
}

/** What a paused peer and the owner both declared all along has not moved: the peer is a standby, and the owner decides. */
async function withoutStandby(owner: Claims, peer: Claims, declared: ObjectRef[]): Promise<ObjectRef[]> {
  const { previous } = owner;
  if (declared.length === 0 || !previous || !isPaused(peer.subscription)) return declared;
  const peerDeclared = await peer.declaredBefore(owner.position, previous.revision);
  return declared.filter((ref) => !(previous.declares(ref) && peerDeclared(ref)));
}

/** A path from `start` back to itself, if there is one. */
export function findCycle(start: string, next: (key: string) => readonly string[]): string[] | undefined {
  const trails = new Map([[start, [start]]]);
  for (const [key, trail] of trails) {
    for (const dependency of next(key)) {
      if (dependency === start) return [...trail, start];
      if (!trails.has(dependency)) trails.set(dependency, [...trail, dependency]);
    }
  }
  return undefined;
}
