import type { ObjectRef } from "../../api/object.ts";
import { isApplied, troubleIn, type Work } from "../../apply/works/work.ts";
import type { Peers } from "../ownership/peers.ts";
import { keyOf, type Member } from "../runtime.ts";
import type { Fleet } from "./fleet.ts";
import { isAway } from "./placement/selection.ts";

/** Why an object on a cluster must be left for another Subscription, if it must. */
export type HeirOf = (cluster: string, key: string) => string | undefined;

/** What one Subscription needs to know of the others on its managed clusters. */
export class Others {
  readonly #fleet: Fleet;
  readonly #peers: Peers;
  readonly #member: Member;

  constructor(fleet: Fleet, peers: Peers, member: Member) {
    this.#fleet = fleet;
    this.#peers = peers;
    this.#member = member;
  }

  rivalFor(cluster: string, key: string): Work | undefined {
    return this.#fleet.shipments.rivalFor({ owner: keyOf(this.#member), cluster }, key);
  }

  /** Another's work has applied it, so it stays in the cluster when ours lets go. */
  isTaken(cluster: string, key: string): boolean {
    const rival = this.rivalFor(cluster, key);
    return rival !== undefined && isApplied(troubleIn(rival, key));
  }

  /** Gives a function that says whether the owner of a work means to keep one of its objects. */
  async insistence(works: readonly Work[]): Promise<(work: Work, ref: ObjectRef) => boolean> {
    const tests = new Map<string, (cluster: string, ref: ObjectRef) => boolean>();
    for (const owner of new Set(works.map((work) => work.owner))) {
      const known = this.#peers.ownerOnFleet(owner);
      const stays = known && (await this.#clustersOf(known.peer, true));
      tests.set(owner, (cluster, ref) => !known || !stays || (stays(cluster) && known.declares(ref)));
    }
    return ({ owner, cluster }, ref) => tests.get(owner)?.(cluster, ref) ?? true;
  }

  async heirs(refs: readonly ObjectRef[]): Promise<HeirOf> {
    const found = refs.length > 0 ? await this.#peers.heirsOnFleet(this.#member, refs) : [];
    const heirs = await Promise.all(
      found.map(async ({ peer, reasons }) => ({ reasons, has: await this.#clustersOf(peer, false) })),
    );
    return (cluster, key) => heirs.find(({ reasons, has }) => reasons.has(key) && has(cluster))?.reasons.get(key);
  }

  /** Read afresh, since the peer may not have been reconciled since a cluster changed hands. */
  async #clustersOf({ subscription, rights }: Member, inDoubt: boolean): Promise<(cluster: string) => boolean> {
    const seen = await this.#fleet.view.read(subscription, rights.trusted).catch(() => undefined);
    if (!seen) return () => inDoubt;
    const { clusters, choice, isInReach } = seen;
    return (name) => {
      const cluster = clusters.get(name);
      if (!cluster || !isInReach(cluster)) return false;
      const isOnlyAway = isAway(cluster) && choice.scheduling?.fits(cluster);
      return choice.chosen.has(name) || Boolean(isOnlyAway) || (inDoubt && !choice.isComplete);
    };
  }
}
