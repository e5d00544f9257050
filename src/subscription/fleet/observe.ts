import { digestOf } from "../../api/json.ts";
import { describeRef } from "../../api/object.ts";
import type { PruneLimit } from "../../apply/rules/removal.ts";
import type { WorksByCluster } from "../../apply/works/work-cache.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { Peers } from "../ownership/peers.ts";
import type { Rights } from "../ownership/trust.ts";
import { keyOf, type Member } from "../runtime.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { type Site, surveySites } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { type Hook, readHooks } from "./hooks/jobs.ts";
import { Others } from "./other-owners.ts";
import { type Selection, select } from "./placement/selection.ts";
import { contentOf, TargetMaker } from "./targets/targets.ts";
import { Variants } from "./targets/variants.ts";

/** The clusters that a Subscription concerns, and its works on them. */
export interface Ground {
  readonly selection: Selection;
  readonly shipped: WorksByCluster;
}

/** How the fleet differs from one candidate. */
export interface Prospect {
  readonly revision: string;
  readonly sites: readonly Site[];
  readonly hooks: readonly Hook[];
  readonly guessedKinds: readonly string[];
  /** Hashes of the revision with its settings, and of what they render to. */
  readonly origin: string;
  readonly content: string;
}

/** Reads how one Subscription stands on the managed clusters, and writes nothing. Syncs and plans both begin here. */
export class Surveyor {
  readonly #hub: Cluster;
  readonly #fleet: Fleet;
  readonly #others: Others;
  readonly #member: Member;
  readonly #variants: Variants;
  readonly #hooks = new WeakMap<RenderedRevision, Hook[]>();
  readonly #seenChosen = new Map<string, string | undefined>();
  #maker: { rights: Rights; maker: TargetMaker } | undefined;

  constructor(hub: Cluster, fleet: Fleet, peers: Peers, member: Member) {
    this.#hub = hub;
    this.#fleet = fleet;
    this.#others = new Others(fleet, peers, member);
    this.#member = member;
    this.#variants = new Variants(member.tracker);
  }

  async ground(): Promise<Ground> {
    const member = this.#member;
    const shipped = await this.#fleet.shippedBy(keyOf(member));
    const seen = await this.#fleet.view.read(member.subscription, member.rights.trusted);
    const served = [...shipped].flatMap(([name, parts]) => (parts.some(({ isDeleting }) => !isDeleting) ? [name] : []));
    const selection = select({ ...seen, served, seenChosen: this.#seenChosen, now: this.#hub.clock.now() });
    return { selection, shipped };
  }

  /** Throws a Problem if they cannot be read. */
  async hooksOf(candidate: RenderedRevision, signal?: AbortSignal): Promise<Hook[]> {
    const hooks = this.#hooks.get(candidate) ?? (await readHooks(this.#member.tracker, candidate, signal));
    this.#hooks.set(candidate, hooks);
    return hooks;
  }

  async prospect(
    candidate: RenderedRevision,
    ground: Ground,
    pruneLimit: PruneLimit | undefined,
    signal?: AbortSignal,
  ): Promise<Prospect> {
    const { rights } = this.#member;
    // Rights are made anew with every edit of the Subscription.
    if (this.#maker?.rights !== rights) this.#maker = { rights, maker: new TargetMaker(this.#hub, this.#member) };
    const { maker } = this.#maker;
    const { selected, kept } = ground.selection;
    const hooks = await this.hooksOf(candidate, signal);
    const targets = await maker.of(candidate, this.#variants, [...selected, ...kept], signal);
    return {
      revision: candidate.revision,
      sites: await surveySites({ ...ground, targets, others: this.#others, pruneLimit }),
      hooks,
      guessedKinds: targets.guessedKinds,
      origin: digestOf([candidate.source, maker.settings, targets.base]),
      content: digestOf([targets.content, contentOf(hooks), candidate.recipe.subscription?.spec.overrides]),
    };
  }

  /** Call when the hub's kinds have changed. Returns whether some had been guessed at, and are worth another look. */
  forgetKinds(): boolean {
    const hasGuessed = this.#maker?.maker.hasGuessed ?? false;
    if (hasGuessed) this.#maker = undefined;
    return hasGuessed;
  }

  /** Of the given clusters, those whose works carry an object that another Subscription is about to take, and why. */
  async awaitedOn(clusters: readonly string[], shipped: WorksByCluster): Promise<Map<string, string>> {
    const parcelsOn = (cluster: string): WorkManifest[] =>
      (shipped.get(cluster) ?? [])
        .flatMap(({ parcels }) => [...parcels.values()])
        .filter(({ isOrphaned }) => !isOrphaned);
    const heirOf = await this.#others.heirs([
      ...new Map(clusters.flatMap(parcelsOn).map(({ key, ref }) => [key, ref])).values(),
    ]);
    return new Map(
      clusters.flatMap((cluster) => {
        const parcel = parcelsOn(cluster).find(
          ({ key }) => heirOf(cluster, key) && !this.#others.isTaken(cluster, key),
        );
        return parcel ? [[cluster, `${describeRef(parcel.ref)}: ${heirOf(cluster, parcel.key)}`]] : [];
      }),
    );
  }
}
