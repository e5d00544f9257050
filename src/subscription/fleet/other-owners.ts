import { cached } from "../../api/collections.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import { parseFullName, refKey } from "../../api/object.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { refuseClaim } from "../../apply/rules/ownership.ts";
import { namespaceSettingsOf, unlessShared } from "../../apply/rules/shared-namespace.ts";
import { isApplied, statusIn, type Work } from "../../apply/works/work.ts";
import type { Claims } from "../ownership/claims.ts";
import { namespaceOf } from "../ownership/claims.ts";
import type { NextOwner, Peers } from "../ownership/peers.ts";
import { deliversTo, isTrustedBy, reasonsToLeave } from "../ownership/peers.ts";
import type { RenderTarget } from "../source/variants.ts";
import { readReport } from "./agent/compare.ts";
import { deliveredObjects } from "./agent/predict.ts";
import type { OtherClaims, OwnershipQuestion } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { isUnreachable } from "./placement/selection.ts";
import { renderTargetOf } from "./transport.ts";

/** Why an object on a cluster must be left for another Subscription, if it must. */
type NextOwnerOf = (cluster: string, key: string) => string | undefined;

/** Another Subscription that has been sent an object. */
interface OtherOwner {
  readonly owner: string;
  readonly body: KubeObject | undefined;
  readonly isApplied: boolean;
  /** Its agent has stopped applying the object, which the agent of a work never does. */
  readonly isPaused?: boolean;
}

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

  /** Asks the questions of all clusters at once, and returns the answers by cluster. */
  async ask(questions: ReadonlyMap<string, OwnershipQuestion>): Promise<(cluster: string) => OtherClaims> {
    const nextOwnerOf = await this.#findNextOwners(questions);
    const delivered = new Map<string, ReadonlyMap<string, OtherOwner>>();
    const owners = new Set<string>();
    const otherOwner = (cluster: string, key: string): OtherOwner | undefined => {
      const work = this.#workWith(cluster, key);
      if (!work) return delivered.get(cluster)?.get(key);
      return { owner: work.owner, body: work.manifests.get(key)?.body, isApplied: isApplied(statusIn(work, key)) };
    };
    for (const [cluster, { added, removed, owners: reported = [] }] of questions) {
      const isWanted = added.length > 0 || removed.some(({ key }) => nextOwnerOf(cluster, key));
      if (isWanted) delivered.set(cluster, await this.#deliveredTo(cluster));
      for (const owner of [...reported, ...added.flatMap(({ key }) => otherOwner(cluster, key)?.owner ?? [])])
        owners.add(owner);
    }
    const keepers = new Map<string, (cluster: string, ref: ObjectRef) => boolean>();
    for (const owner of owners) if (this.#peers.exists(owner)) keepers.set(owner, await this.#keeps(owner));

    // The hub cannot see the objects, so it neither adopts nor overrules: only what another was sent counts.
    const claim = { namespace: namespaceOf(this.#self), trusted: false, clusterScoped: false, overrules: false };
    return (cluster) => ({
      isInOtherWork: (key) => this.#workWith(cluster, key) !== undefined,
      // The works of a deleted Subscription go on applying their objects, so those are not free to take.
      keeps: (owner, ref) => keepers.get(owner)?.(cluster, ref) ?? otherOwner(cluster, refKey(ref))?.owner === owner,
      conflictOver: ({ key, ref }, body) => {
        const { owner, isPaused, body: theirs } = otherOwner(cluster, key) ?? {};
        if (owner === undefined) return undefined;
        const declares = keepers.get(owner)?.(cluster, ref) ?? true;
        const state = isPaused ? "paused" : "active";
        const refusal = refuseClaim(
          { ...claim, ignoresPause: !isPaused },
          { state, ...parseFullName(owner), declares },
        );
        if (!refusal) return undefined;
        return unlessShared(
          refusal,
          { settings: namespaceSettingsOf(body), inherited: this.#self.subscription.metadata.labels },
          { settings: theirs && namespaceSettingsOf(theirs), inherited: this.#peers.labelsOf(owner) },
        );
      },
      removalFacts: ({ key, isOrphaned }) => ({
        isOurs: true,
        isProtected: isOrphaned,
        hasOtherOwner: otherOwner(cluster, key)?.isApplied,
        nextOwner: nextOwnerOf(cluster, key),
      }),
    });
  }

  /** Everything that other Subscriptions declare for each of these clusters, whether or not they have sent it yet. */
  async declaredOn(names: readonly string[]): Promise<(cluster: string) => ObjectRef[]> {
    const others = names.length > 0 ? await this.#nextOwnersOn(names, "unknown") : [];
    return (cluster) => others.flatMap(({ chooses, declared }) => (chooses(cluster) ? declared : []));
  }

  #workWith(cluster: string, key: string): Work | undefined {
    return this.#fleet.works.conflictingWork({ owner: this.#self.key, cluster }, key);
  }

  /** The objects that other Subscriptions' Deliveries declare on a cluster, by key. */
  async #deliveredTo(cluster: string): Promise<Map<string, OtherOwner>> {
    const found = new Map<string, OtherOwner>();
    for (const delivery of this.#fleet.deliveries.othersOn(cluster, this.#self.key)) {
      if (delivery.spec.state !== "Active") continue;
      const report = readReport(delivery);
      const { subscription: owner, gate } = delivery.spec;
      const other = { owner, isApplied: report !== undefined && !report.status.failure, isPaused: gate.paused };
      const refused = new Set(report?.conflicts.map(refKey));
      for (const [key, { manifest }] of (await deliveredObjects(this.#fleet, delivery)) ?? [])
        if (!refused.has(key)) found.set(key, { ...other, body: manifest.object });
    }
    return found;
  }

  /** Whether an owner means to keep an object on a cluster. One that cannot be asked does. */
  async #keeps(owner: string): Promise<(cluster: string, ref: ObjectRef) => boolean> {
    const peer = this.#peers.claimsOf(owner);
    if (!peer) return () => true;
    await peer.catchUp();
    const { chooses } = await this.#clustersOf(peer, true);
    return (cluster, ref) => chooses(cluster) && deliversTo("fleet", peer) && peer.mayDeclare(ref, cluster);
  }

  async #findNextOwners(questions: ReadonlyMap<string, OwnershipQuestion>): Promise<NextOwnerOf> {
    const losing = [...questions].filter(([, { removed }]) => removed.length > 0);
    const refs = new Map(losing.flatMap(([, { removed }]) => removed).map(({ key, ref }) => [key, ref]));
    if (refs.size === 0) return () => undefined;
    const nextOwners = await this.#nextOwnersOn(
      losing.map(([name]) => name),
      [...refs.values()],
    );
    const withReasons = nextOwners.map((each) => ({ ...each, reasons: reasonsToLeave([each]) }));
    return (cluster, key) => {
      const ref = refs.get(key) as ObjectRef;
      const isThere = ({ declares, inDoubt }: NextOwner): boolean =>
        inDoubt.length > 0 || (declares?.(ref, cluster) ?? true);
      return withReasons
        .find((each) => each.reasons.has(key) && each.chooses(cluster) && isThere(each))
        ?.reasons.get(key);
    };
  }

  async #nextOwnersOn(
    names: readonly string[],
    objects: readonly ObjectRef[] | "unknown",
  ): Promise<(NextOwner & PeerChoice)[]> {
    const choices = new Map<Claims, Promise<PeerChoice>>();
    const choiceOf = (peer: Claims): Promise<PeerChoice> => cached(choices, peer, () => this.#clustersOf(peer, false));
    const targetsOf = async (peer: Claims): Promise<RenderTarget[]> => {
      const { chooses, clusters } = await choiceOf(peer);
      const shared = names.flatMap((name) => (chooses(name) && clusters.get(name)) || []);
      return shared.map((cluster) => renderTargetOf(cluster, this.#fleet.deliveries.infoOf(cluster.metadata.name)));
    };
    const found = await this.#peers.findNextOwners(this.#self, "fleet", objects, targetsOf);
    return Promise.all(
      found.map(async ({ peer, declared, declares, inDoubt }) => {
        // The hub cannot ask what an account may do there, so another tenant's claim counts only in its own namespace.
        const credible = declared.filter((ref) => isTrustedBy(this.#self, peer) || ref.namespace === namespaceOf(peer));
        return { peer, declared: credible, declares, inDoubt, ...(await choiceOf(peer)) };
      }),
    );
  }

  /** Read afresh, since the peer may not have been reconciled since a cluster's labels changed. */
  async #clustersOf({ subscription, rights }: Claims, whenUnknown: boolean): Promise<PeerChoice> {
    // Our result now rests on a placement other than our own.
    this.#fleet.wakes.narrowTo(this.#self.key, undefined);
    const seen = await this.#fleet.view.read(subscription, rights.trusted).catch(() => undefined);
    if (!seen) return { chooses: () => whenUnknown, clusters: new Map() };
    const { clusters, choice, isAllowed } = seen;
    const chooses = (name: string): boolean => {
      const cluster = clusters.get(name);
      if (!cluster || !isAllowed(cluster)) return false;
      const isOnlyUnreachable = isUnreachable(cluster) && choice.scheduling?.fits(cluster);
      return choice.chosen.has(name) || Boolean(isOnlyUnreachable) || (whenUnknown && !choice.isComplete);
    };
    return { chooses, clusters };
  }
}

interface PeerChoice {
  readonly clusters: ReadonlyMap<string, ManagedCluster>;
  chooses(cluster: string): boolean;
}
