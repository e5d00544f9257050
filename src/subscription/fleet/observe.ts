import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import { describeRef } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { PruneLimit } from "../../apply/rules/prune-guard.ts";
import { planPrune } from "../../apply/rules/removal.ts";
import type { DesiredObjects } from "../../apply/works/desired-objects.ts";
import type { Work } from "../../apply/works/work.ts";
import { manifestsOf, newestProgress } from "../../apply/works/work.ts";
import type { WorksByCluster } from "../../apply/works/work-cache.ts";
import type { WorkDiff } from "../../apply/works/work-diff.ts";
import { diffWorks } from "../../apply/works/work-diff.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ObserveRequest } from "../destination.ts";
import type { Peers } from "../ownership/peers.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import type { ClusterState, FleetDiff } from "./cluster-state.ts";
import { additionsIn, diffCluster } from "./cluster-state.ts";
import type { Fleet } from "./fleet.ts";
import { type Hook, readHooks } from "./hooks/jobs.ts";
import { OtherOwners } from "./other-owners.ts";
import { isUnreachable, type Selection, select } from "./placement/selection.ts";
import type { Targets } from "./targets/targets.ts";
import { TargetBuilder } from "./targets/targets.ts";
import { Variants } from "./targets/variants.ts";

/** The clusters that a Subscription concerns, and its works on them. */
export interface ObservedClusters {
  readonly selection: Selection;
  readonly works: WorksByCluster;
}

const noWorks: readonly Work[] = [];

/** Reads how one Subscription stands on the managed clusters, and writes nothing. Syncs and plans both begin here. */
export class FleetObserver {
  readonly #hub: Cluster;
  readonly #fleet: Fleet;
  readonly #others: OtherOwners;
  readonly #runtime: SubscriptionRuntime;
  readonly #variants: Variants;
  readonly #hooks = new WeakMap<RenderedRevision, Hook[]>();
  /** In a large fleet, most clusters are as they were in the last reconcile. */
  readonly #diffs = new WeakMap<readonly Work[], { desired: DesiredObjects; diff: WorkDiff }>();
  readonly #seenChosen = new Map<string, string | undefined>();
  #builder: TargetBuilder | undefined;

  constructor(hub: Cluster, fleet: Fleet, peers: Peers, runtime: SubscriptionRuntime) {
    this.#hub = hub;
    this.#fleet = fleet;
    this.#others = new OtherOwners(fleet, peers, runtime);
    this.#runtime = runtime;
    this.#variants = new Variants(runtime.tracker);
  }

  async clusters(): Promise<ObservedClusters> {
    const works = await this.#fleet.worksOf(this.#runtime.key);
    const seen = await this.#fleet.view.read(this.#runtime.subscription, this.#runtime.rights.trusted);
    const served = [...works].flatMap(([name, own]) => (own.some(({ isDeleting }) => !isDeleting) ? [name] : []));
    const selection = select({ ...seen, served, seenChosen: this.#seenChosen, now: this.#hub.clock.now() });
    return { selection, works };
  }

  /** Throws a Problem if they cannot be read. */
  async hooks(rendered: RenderedRevision, signal?: AbortSignal): Promise<Hook[]> {
    const hooks = this.#hooks.get(rendered) ?? (await readHooks(this.#runtime.tracker, rendered, signal));
    this.#hooks.set(rendered, hooks);
    return hooks;
  }

  async diff(
    rendered: RenderedRevision,
    observed: ObservedClusters,
    { settings, signal }: ObserveRequest,
  ): Promise<FleetDiff> {
    const { subscription, rights } = this.#runtime;
    // Rights are made anew with every edit of the Subscription.
    if (this.#builder?.rights !== rights) this.#builder = new TargetBuilder(this.#hub, subscription, rights);
    const builder = this.#builder;
    const { selected, kept } = observed.selection;
    const hooks = await this.hooks(rendered, signal);
    const targets = await builder.build(rendered, this.#variants, [...selected, ...kept], signal);
    return {
      revision: rendered.revision,
      source: rendered.source,
      clusters: await this.#diffClusters(observed, targets, settings.pruneLimit),
      hooks,
      guessedKinds: targets.guessedKinds,
      origin: digestOf([rendered.source, builder.settings, targets.base]),
      content: digestOf([targets.content, builder.contentOf(hooks), rendered.spec.subscription?.spec.overrides]),
    };
  }

  /** Of some clusters that are to lose their works, those where another Subscription is about to take an object, and why. */
  async handovers(names: readonly string[], works: WorksByCluster): Promise<Map<string, string>> {
    const clusters = names.map((name) => {
      const removed = manifestsOf(works.get(name) ?? []).filter(({ isOrphaned }) => !isOrphaned);
      return { name, added: [], removed };
    });
    const othersOn = await this.#others.ask(clusters);
    return new Map(
      clusters.flatMap(({ name, removed }) => {
        const [first] = planPrune(removed, othersOn(name).removalFacts, undefined).handedOver;
        return first ? [[name, `${describeRef(first[0].ref)}: ${first[1]}`]] : [];
      }),
    );
  }

  /** Call when the hub's kinds have changed. Returns whether some had been guessed at, and may be known now. */
  forgetKinds(): boolean {
    const hasGuessed = this.#builder?.hasGuessed ?? false;
    if (hasGuessed) this.#builder = undefined;
    return hasGuessed;
  }

  async #diffClusters(
    { selection, works: byCluster }: ObservedClusters,
    targets: Targets,
    limit: PruneLimit | undefined,
  ): Promise<ClusterState[]> {
    const kept = new Set(selection.kept);
    const compared = [...selection.selected, ...selection.kept].map((cluster) => {
      const { name } = cluster.metadata;
      const works = byCluster.get(name) ?? noWorks;
      const progress = newestProgress(works);
      const state = { name, isUnreachable: isUnreachable(cluster), isKept: kept.has(cluster), works, progress };
      const desired = findUnreadable(works) ?? targets.byCluster.get(name);
      if (!desired || desired instanceof Problem) return { state: { ...state, problem: desired } };
      return { state, desired, diff: this.#diffWorks(works, desired) };
    });
    const othersOn = await this.#others.ask(
      compared.flatMap(({ state: { name }, diff }) =>
        diff ? [{ name, added: additionsIn(diff), removed: diff.undeclared }] : [],
      ),
    );
    return compared.map(({ state, desired, diff }) =>
      diff ? { ...state, diff: diffCluster(state, desired, diff, othersOn(state.name), limit) } : state,
    );
  }

  #diffWorks(works: readonly Work[], desired: DesiredObjects): WorkDiff {
    const known = this.#diffs.get(works);
    if (known?.desired === desired) return known.diff;
    const diff = diffWorks(works, desired);
    this.#diffs.set(works, { desired, diff });
    return diff;
  }
}

function findUnreadable(works: readonly Work[]): Problem | undefined {
  const work = works.find(({ progress }) => !progress);
  const remedy = `upgrade fleetsync, or restore its annotation ${annotations.shipment}`;
  return work && new Problem("InventoryUnreadable", `ManifestWork ${work.name} cannot be read; ${remedy}`);
}
