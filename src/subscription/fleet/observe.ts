import { randomBytes } from "node:crypto";
import type { FleetRecord } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { Problem } from "../../api/problem.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { clusterStateOf } from "../../api/registration/state.ts";
import type { GuardLimit } from "../../apply/rules/prune-guard.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ObserveRequest } from "../destination.ts";
import type { Destroyer } from "../destruction.ts";
import { curatorsIn, destroyersAmong } from "../destruction.ts";
import type { Peers } from "../ownership/peers.ts";
import { contentOf } from "../render/content.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import { substitutes } from "../settings.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import type { RenderTarget } from "../source/variants.ts";
import type { ClusterState, FleetDiff, Sent } from "./cluster-state.ts";
import { healthOfSent, isServed, nothingSent, progressOfSent } from "./cluster-state.ts";
import type { ClusterComparison } from "./compare.ts";
import { ClusterComparer } from "./compare.ts";
import type { Fleet } from "./fleet.ts";
import { type AnsibleHook, readHooks } from "./hooks/jobs.ts";
import { OtherOwners } from "./other-owners.ts";
import { type ClusterSelection, isUnreachable, select } from "./placement/selection.ts";
import { rolloutSettingsOf } from "./rollout/settings.ts";
import { withValues } from "./targets/substitute.ts";
import type { Target } from "./targets/targets.ts";
import { claimsDeliveries, renderTargetOf } from "./transport.ts";

/** The clusters that a Subscription concerns, and what it has sent them. */
export interface ObservedClusters {
  readonly selection: ClusterSelection;
  readonly sent: ReadonlyMap<string, Sent>;
}

/** Reads how one Subscription stands on the managed clusters, and writes nothing. Syncs and plans both begin here. */
export class FleetObserver {
  readonly #hub: Cluster;
  readonly #fleet: Fleet;
  readonly #others: OtherOwners;
  readonly #runtime: SubscriptionRuntime;
  readonly #hooks = new WeakMap<RenderedRevision, AnsibleHook[]>();
  readonly #seenChosen = new Map<string, string | undefined>();
  #salt = randomBytes(32).toString("base64url");
  #comparer: ClusterComparer | undefined;

  constructor(hub: Cluster, fleet: Fleet, peers: Peers, runtime: SubscriptionRuntime) {
    this.#hub = hub;
    this.#fleet = fleet;
    this.#others = new OtherOwners(fleet, peers, runtime);
    this.#runtime = runtime;
  }

  /** The record, with the salt that `diff` uses for Bundles if any of the clusters may get one. */
  withSalt(record: FleetRecord, { selection }: ObservedClusters): FleetRecord {
    if (record.salt && record.salt !== this.#salt) {
      this.#salt = record.salt;
      this.#comparer = undefined;
    }
    return [...selection.selected, ...selection.kept].some(claimsDeliveries) ? { ...record, salt: this.#salt } : record;
  }

  async clusters(): Promise<ObservedClusters> {
    const { key } = this.#runtime;
    const { view, wakes } = this.#fleet;
    const sent = await this.#fleet.sentBy(key);
    // The last choice may be out of date, and must not hide a change that comes during the read.
    wakes.narrowTo(key, undefined);
    const seen = await view.read(this.#runtime.subscription, this.#runtime.rights.trusted);
    wakes.narrowTo(key, seen.choice);
    const served = [...sent].flatMap(([name, each]) => (isServed(each) ? [name] : []));
    const selection = select({ ...seen, served, seenChosen: this.#seenChosen, now: this.#hub.clock.now() });
    return { selection, sent };
  }

  /** What a render is told of each chosen cluster. */
  async renderTargets(): Promise<RenderTarget[]> {
    const { selected, kept } = (await this.clusters()).selection;
    return [...selected, ...kept].map((each) =>
      renderTargetOf(each, this.#fleet.deliveries.infoOf(each.metadata.name)),
    );
  }

  async destroyers(rendered: RenderedRevision): Promise<Destroyer[]> {
    const varies = rendered.rendering.variesByCluster || rendered.spec.subscription?.spec.overrides?.length;
    if (!varies && curatorsIn(rendered.rendering).length === 0) return [];
    const { subscription, variants } = this.#runtime;
    const found: Destroyer[] = [];
    for (const target of await this.renderTargets()) {
      const rendering = await variants.for(rendered, target);
      if (rendering instanceof Problem) continue;
      try {
        const curators = withValues(curatorsIn(rendering), substitutes(subscription) ? target : undefined);
        found.push(...destroyersAmong(curators, target.name));
      } catch (error) {
        // A cluster that lacks a value gets nothing of the revision, and its status says so.
        if (!(error instanceof Problem)) throw error;
      }
    }
    return found;
  }

  /** Throws a Problem if they cannot be read. */
  async hooks(rendered: RenderedRevision, signal?: AbortSignal): Promise<AnsibleHook[]> {
    const hooks = this.#hooks.get(rendered) ?? (await readHooks(this.#runtime.tracker, rendered, signal));
    this.#hooks.set(rendered, hooks);
    return hooks;
  }

  /** With `predicts`, it also works out what agents will find once they have the revision. */
  async diff(
    rendered: RenderedRevision,
    observed: ObservedClusters,
    { set, settings, signal }: ObserveRequest,
    predicts = false,
  ): Promise<FleetDiff> {
    const { subscription, rights, variants } = this.#runtime;
    const { rollout, uncheckedFiles } = this.withSalt(set.inventory.checkpoint.fleet ?? {}, observed);
    // Rights are made anew with every edit of the Subscription.
    if (this.#comparer?.rights !== rights)
      this.#comparer = new ClusterComparer(this.#hub, this.#fleet, this.#runtime, settings, this.#salt);
    const comparer = this.#comparer;
    const { selected, kept } = observed.selection;
    const hooks = await this.hooks(rendered, signal);
    const chosen = [...selected, ...kept].map((cluster) => ({
      cluster,
      target: renderTargetOf(cluster, this.#fleet.deliveries.infoOf(cluster.metadata.name)),
    }));
    const targets = await comparer.targets.build(rendered, variants, chosen, signal);

    const hasEnded = rollout?.phase === "Complete" || rollout?.phase === "RolledBack";
    const stagedRollout = rolloutSettingsOf(subscription) && !hasEnded ? rollout?.id : undefined;
    const compared: (ClusterComparison & { cluster: ManagedCluster; sent: Sent })[] = [];
    for (const { cluster } of chosen) {
      const sent = observed.sent.get(cluster.metadata.name) ?? nothingSent;
      const target = targets.byCluster.get(cluster.metadata.name) as Target | Problem;
      const found =
        target instanceof Problem
          ? { problem: target }
          : await comparer.compare({ cluster, sent, rendered, target, stagedRollout, predicts });
      compared.push({ ...found, cluster, sent });
    }
    const limit = uncheckedFiles
      ? { holdAll: `${uncheckedFiles} looked damaged, and no earlier revision could be read to check` }
      : settings.pruneLimit;
    return {
      revision: rendered.revision,
      source: rendered.source,
      clusters: await this.#finish(compared, new Set(kept), limit),
      hooks,
      origin: digestOf([rendered.source, comparer.targets.settings, targets.base]),
      values: targets.objectsRead,
      content: digestOf([targets.content, contentOf(hooks), rendered.spec.subscription?.spec.overrides]),
    };
  }

  /** Call when the hub's kinds have changed. Returns whether some had been guessed at, and may be known now. */
  forgetKinds(): boolean {
    const hasGuessed = this.#comparer?.works.hasGuessed ?? false;
    if (hasGuessed) this.#comparer = undefined;
    return hasGuessed;
  }

  async #finish(
    compared: readonly (ClusterComparison & { cluster: ManagedCluster; sent: Sent })[],
    kept: ReadonlySet<ManagedCluster>,
    limit: GuardLimit | undefined,
  ): Promise<ClusterState[]> {
    const othersOn = await this.#others.ask(
      new Map(compared.flatMap(({ cluster, comparison }) => (comparison ? [[cluster.metadata.name, comparison]] : []))),
    );
    return compared.map(({ cluster, sent, comparison, problem, waitsFor }) => ({
      name: cluster.metadata.name,
      isUnreachable: isUnreachable(cluster) || clusterStateOf(cluster) === "Denied",
      registration: clusterStateOf(cluster),
      waitsFor: kept.has(cluster) ? "the placement has not decided on it; its objects stay" : waitsFor,
      sent,
      progress: progressOfSent(sent),
      health: healthOfSent(sent),
      problem,
      diff: comparison?.finish(othersOn(cluster.metadata.name), limit),
    }));
  }
}
