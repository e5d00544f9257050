import type { ObjectRef } from "../../api/object.ts";
import { parseFullName } from "../../api/object.ts";
import { refuseClaim } from "../../apply/rules/ownership.ts";
import { isApplied, statusIn, type Work } from "../../apply/works/work.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import type { Claims } from "../ownership/claims.ts";
import { namespaceOf } from "../ownership/claims.ts";
import type { Peers } from "../ownership/peers.ts";
import { deliversTo, isTrustedBy, reasonsToLeave } from "../ownership/peers.ts";
import type { OtherClaims } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { isUnreachable } from "./placement/selection.ts";

/** Why an object on a cluster must be left for another Subscription, if it must. */
type NextOwnerOf = (cluster: string, key: string) => string | undefined;

/** Finds out what other Subscriptions have or want on one Subscription's managed clusters. */
export class OtherOwners {
  readonly #fleet: Fleet;
  readonly #peers: Peers;
  readonly #self: Claims;

  constructor(fleet: Fleet, peers: Peers, self: Claims) {
    this.#fleet = fleet;
    this.#peers = peers;
    this.#self = self;
  }

  /** Asks about the objects that would be added to and removed from some clusters. Returns the answers by cluster. */
  async ask(
    clusters: readonly { name: string; added: readonly WorkManifest[]; removed: readonly WorkManifest[] }[],
  ): Promise<(cluster: string) => OtherClaims> {
    const removed = new Map(clusters.flatMap((each) => each.removed).map(({ key, ref }) => [key, ref]));
    const nextOwnerOf = await this.#findNextOwners([...removed.values()]);
    const conflicting = clusters.flatMap(({ name, added }) =>
      added.flatMap(({ key }) => this.#workWith(name, key) ?? []),
    );
    const keepers = new Map<string, (cluster: string, ref: ObjectRef) => boolean>();
    for (const owner of new Set(conflicting.map((work) => work.owner))) keepers.set(owner, await this.#keeps(owner));

    // The hub cannot see the objects, so it neither adopts nor overrules: only another work's claim counts.
    const claim = { namespace: namespaceOf(this.#self), trusted: false, clusterScoped: false, overrules: false };
    return (cluster) => ({
      isClaimed: (key) => this.#workWith(cluster, key) !== undefined,
      conflictOver: ({ key, ref }) => {
        const owner = this.#workWith(cluster, key)?.owner;
        if (owner === undefined) return undefined;
        const declares = keepers.get(owner)?.(cluster, ref) ?? true;
        return refuseClaim({ ...claim, ignoresPause: true }, { state: "active", ...parseFullName(owner), declares });
      },
      removalFacts: ({ key, isOrphaned }) => {
        const other = this.#workWith(cluster, key);
        const hasOtherOwner = other !== undefined && isApplied(statusIn(other, key));
        return { isOurs: true, isProtected: isOrphaned, hasOtherOwner, nextOwner: nextOwnerOf(cluster, key) };
      },
    });
  }

  #workWith(cluster: string, key: string): Work | undefined {
    return this.#fleet.works.conflictingWork({ owner: this.#self.key, cluster }, key);
  }

  /** Whether an owner means to keep an object on a cluster. One that cannot be asked does. */
  async #keeps(owner: string): Promise<(cluster: string, ref: ObjectRef) => boolean> {
    const peer = this.#peers.claimsOf(owner);
    if (!peer) return () => true;
    const chooses = await this.#clustersOf(peer, true);
    return (cluster, ref) => chooses(cluster) && deliversTo("fleet", peer) && peer.mayDeclare(ref);
  }

  async #findNextOwners(refs: readonly ObjectRef[]): Promise<NextOwnerOf> {
    const found = refs.length > 0 ? await this.#peers.findNextOwners(this.#self, "fleet", refs) : [];
    const nextOwners = await Promise.all(
      found.map(async ({ peer, declared, inDoubt }) => {
        // The hub cannot ask what an account may do there, so another tenant's claim counts only in its own namespace.
        const credible = declared.filter((ref) => isTrustedBy(this.#self, peer) || ref.namespace === namespaceOf(peer));
        const reasons = reasonsToLeave([{ peer, declared: credible, inDoubt }]);
        return { reasons, chooses: await this.#clustersOf(peer, false) };
      }),
    );
    return (cluster, key) =>
      nextOwners.find(({ reasons, chooses }) => reasons.has(key) && chooses(cluster))?.reasons.get(key);
  }

  /** Read afresh, since the peer may not have been reconciled since a cluster's labels changed. */
  async #clustersOf({ subscription, rights }: Claims, whenUnknown: boolean): Promise<(cluster: string) => boolean> {
    const seen = await this.#fleet.view.read(subscription, rights.trusted).catch(() => undefined);
    if (!seen) return () => whenUnknown;
    const { clusters, choice, isAllowed } = seen;
    return (name) => {
      const cluster = clusters.get(name);
      if (!cluster || !isAllowed(cluster)) return false;
      const isOnlyUnreachable = isUnreachable(cluster) && choice.scheduling?.fits(cluster);
      return choice.chosen.has(name) || Boolean(isOnlyUnreachable) || (whenUnknown && !choice.isComplete);
    };
  }
}
