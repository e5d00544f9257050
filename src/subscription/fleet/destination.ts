import type { DeletionOrder } from "../../api/deletion-order.ts";
import type { FleetRecord } from "../../api/inventory.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { firstFew } from "../../api/text.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { earliestAfter } from "../../kube/control-loop.ts";
import type { Context } from "../context.ts";
import type {
  ClusterStatus,
  DeliveryRequest,
  DeliveryResult,
  Destination,
  ObserveRequest,
  Preview,
} from "../destination.ts";
import { mergeResults } from "../destination.ts";
import type { Destroyer } from "../destruction.ts";
import { namespaceOf } from "../ownership/claims.ts";
import { isHookFolder } from "../render/walk.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { recordChange } from "../status/last-change.ts";
import { type FleetDiff, removableIn } from "./cluster-state.ts";
import { statusOfCluster, undeliveredStatuses } from "./cluster-status.ts";
import { ClusterWriter } from "./cluster-writer.ts";
import type { ObservedFleet } from "./decide.ts";
import { decideFleet } from "./decide.ts";
import type { Fleet } from "./fleet.ts";
import type { ObservedClusters } from "./observe.ts";
import { FleetObserver } from "./observe.ts";
import { completePreview, describeDecision } from "./preview.ts";
import { backlogOf, driftIn, placementFailure, summarizeFleet } from "./result.ts";
import type { RolloutDecision } from "./rollout/decide-rollout.ts";
import { clusterStatuses, isFullyApplied, rolloutWakeAt } from "./rollout/decide-rollout.ts";
import { continues } from "./rollout/record.ts";
import { rolloutSettingsOf } from "./rollout/settings.ts";
import { rolloutFailure, rolloutStatus } from "./rollout/status.ts";
import { RolloutHooks } from "./rollout-hooks.ts";
import { saveRecord } from "./save-record.ts";
import { sendGate } from "./send-gate.ts";
import { findDamage } from "./targets/damage.ts";
import { Withdrawer } from "./withdrawer.ts";

/** Delivers to managed clusters, in Deliveries or ManifestWorks. Each reconcile is four steps: observe, decide, save, write. */
export class FleetDestination implements Destination {
  readonly #cluster: Cluster;
  readonly #runtime: SubscriptionRuntime;
  readonly #fleet: Fleet;
  readonly #observer: FleetObserver;
  readonly #writer: ClusterWriter;
  readonly #withdrawer: Withdrawer;
  readonly #hooks: RolloutHooks;
  /** Since when nothing has kept this process from writing. */
  #activeSince: number | undefined;
  #lastGood: RenderedRevision | undefined;
  /** What `check` could not rule out, until the record has it. */
  #uncheckedFiles: string | undefined;

  constructor({ cluster, peers, wake }: Context, runtime: SubscriptionRuntime, fleet: Fleet) {
    this.#cluster = cluster;
    this.#runtime = runtime;
    this.#fleet = fleet;
    this.#observer = new FleetObserver(cluster, fleet, peers, runtime);
    this.#writer = new ClusterWriter(cluster.clock);
    this.#withdrawer = new Withdrawer(cluster, fleet, peers, runtime, this.#writer);
    this.#hooks = new RolloutHooks(cluster, runtime, () => wake(runtime.key));
  }

  async apply(request: DeliveryRequest, rendered: RenderedRevision): Promise<DeliveryResult> {
    const { inventory } = request.set;
    const observed = await this.#observe(request, rendered);
    const newest = observed.newest as FleetDiff;

    const decision = decideFleet(observed);
    const rollout = decision.rollout as RolloutDecision;
    if (decision.awaitsPrehooks) this.#activeSince = observed.now;
    if (rollout.isStalled) this.suspend();
    if (decision.isProven) this.#lastGood = rendered;

    inventory.record({ source: rendered.source });
    const changedIn = recordChange(inventory, rendered, newest.content);
    if (isFullyApplied(rollout, observed.writeErrors)) inventory.record({ revision: rendered.revision });
    // Before anything is sent, so that after a restart it can be matched to its rollout.
    await saveRecord(inventory, decision.record);
    this.#uncheckedFiles = undefined;

    const isRolledBack = rollout.record.phase === "RolledBack";
    const prehook = isRolledBack ? undefined : await this.#hooks.runPrehooks(observed, inventory);
    // The decision was made from facts that have just changed.
    if (rollout.startsRollback || (decision.awaitsPrehooks && !prehook)) {
      const result = await this.apply(request, rendered);
      return { ...result, usedApproval: result.usedApproval || decision.usedApproval };
    }
    // Another hub may have sent, and recorded, a newer revision that declares what this one would remove.
    if (rollout.updates.some(({ diff }) => removableIn(diff).length > 0)) await inventory.checkUnchanged();
    await this.#writer.update(rollout.updates, request.signal);
    const pending =
      decision.isProven && !prehook
        ? await this.#hooks.runPosthooks(rollout, this.#writer.errors, observed, inventory)
        : undefined;
    const departed = await this.#withdrawer.withdrawDeparted(request, observed, decision);

    const { revision } = rendered;
    const rendering = this.#runtime.variants.merged(rendered);
    const isStopped = isRolledBack || rollout.record.phase === "Halted";
    const fleet = {
      clusters: [...clusterStatuses(rollout, this.#writer.errors), ...this.#undelivered(observed)],
      declared: rendering.asInstalled.map(({ object }) => object),
      rollout: rolloutStatus(rollout, isStopped ? changedIn : revision, observed.now, this.#runtime.key),
      hooks: inventory.checkpoint.fleet?.hooks,
    };
    const failure =
      prehook ?? rolloutFailure(rollout, changedIn, this.#runtime.key) ?? placementFailure(observed.selection);
    return mergeResults(departed, {
      ...summarizeFleet(fleet, revision, failure),
      pending,
      drifted: driftIn(rollout.target.clusters),
      remarks: rendering.remarks.filter((remark) => !isHookFolder(remark)),
      content: decision.isProven ? { digest: () => newest.content, isProven: true } : undefined,
      usedApproval: decision.usedApproval,
      wakeAt: earliestAfter(
        observed.now,
        rolloutWakeAt(rollout, observed.now),
        ...rollout.target.clusters.map(({ diff }) => diff?.changesAt),
      ),
    });
  }

  async withdraw(request: DeliveryRequest): Promise<DeliveryResult> {
    const { inventory } = request.set;
    const observed = await this.#observe(request, undefined);
    const decision = decideFleet(observed);
    await saveRecord(inventory, decision.record);
    const departed = await this.#withdrawer.withdrawDeparted(request, observed, decision);
    return { ...departed, fleet: { clusters: this.#undelivered(observed), hooks: decision.record?.hooks } };
  }

  async preview(request: DeliveryRequest, rendered: RenderedRevision | undefined): Promise<Preview> {
    const observed = await this.#observe(request, rendered, true);
    const predicted = describeDecision(
      observed,
      decideFleet(observed),
      this.#undelivered(observed),
      request.suppliersOn,
    );
    return completePreview(predicted, observed, request, {
      hub: this.#cluster,
      fleet: this.#fleet,
      runtime: this.#runtime,
    });
  }

  destroyers(rendered: RenderedRevision): Promise<Destroyer[]> {
    return this.#observer.destroyers(rendered);
  }

  async check(rendered: RenderedRevision, inventory: Inventory): Promise<Problem | undefined> {
    try {
      await this.#observer.hooks(rendered);
    } catch (error) {
      if (error instanceof Problem && error.reason !== "FetchFailed") return error;
      throw error;
    }
    const { enforced, tracker, variants } = this.#runtime;
    const { source } = inventory.checkpoint;
    const before = async (): Promise<RenderedRevision | undefined> =>
      enforced ?? (source ? tracker.restore(source) : undefined);
    const targets = rendered.rendering.isPartial ? await this.#observer.renderTargets() : [];
    const { problem, unchecked } = await findDamage(variants, rendered, before, targets);
    if (unchecked.length > 0) this.#uncheckedFiles = firstFew(unchecked, 3, ", ");
    return problem;
  }

  async observe(request: ObserveRequest, rendered: RenderedRevision | undefined): Promise<DeliveryResult | undefined> {
    if (!rendered) return undefined;
    const record = request.set.inventory.checkpoint.fleet ?? {};
    const observed = await this.#observer.clusters();
    const newest = await this.#observer.diff(rendered, observed, request);
    const { revision } = newest;
    const statuses = newest.clusters.map((each) => statusOfCluster(each, { revision, stage: undefined, isDue: false }));
    const fleet = {
      clusters: [...statuses, ...this.#undelivered(observed)],
      declared: this.#runtime.variants.merged(rendered).asInstalled.map(({ object }) => object),
      hooks: record.hooks,
    };
    const isStaged = rolloutSettingsOf(this.#runtime.subscription) !== undefined;
    const backlog = backlogOf(newest, observed.selection, record, isStaged);
    const notices = [...new Set(newest.clusters.flatMap(({ diff }) => diff?.notices ?? []))];
    return { ...summarizeFleet(fleet, revision, backlog), notices, drifted: driftIn(newest.clusters) };
  }

  remove(_set: AppliedSet, order: DeletionOrder | undefined, signal: AbortSignal): Promise<DeliveryResult | undefined> {
    return this.#withdrawer.withdrawAll(order, signal);
  }

  sendGate(signal: AbortSignal): Promise<string[]> {
    return sendGate(this.#fleet, this.#runtime, this.#cluster.clock, signal);
  }

  suspend(): void {
    this.#activeSince = undefined;
  }

  forgetKinds(): boolean {
    return this.#observer.forgetKinds();
  }

  stop(): void {
    this.#hooks.stop();
    this.#fleet.wakes.forget(this.#runtime.key);
  }

  /** A preview leaves out the last good revision, so that it shows the revision that was asked about. */
  async #observe(
    request: DeliveryRequest,
    rendered: RenderedRevision | undefined,
    isPreview = false,
  ): Promise<ObservedFleet> {
    const { set, mayPrune, order } = request;
    const { subscription } = this.#runtime;
    const refresh = subscription.metadata.annotations?.[annotations.manualRefreshTime];
    const clusters = await this.#observer.clusters();
    const uncheckedFiles = clusters.sent.size > 0 && this.#uncheckedFiles;
    if (uncheckedFiles) set.inventory.record({ fleet: { ...set.inventory.checkpoint.fleet, uncheckedFiles } });
    const record = this.#observer.withSalt(set.inventory.checkpoint.fleet ?? {}, clusters);
    const newest = rendered && (await this.#observer.diff(rendered, clusters, request, isPreview));
    const isRolledBack =
      newest && continues(record.rollout, { ...newest, refresh }) && record.rollout.phase === "RolledBack";
    const lastGood =
      !isPreview && isRolledBack
        ? await this.#observer.diff(await this.#restoreLastGood(record), clusters, request)
        : undefined;
    const leaving = await this.#withdrawer.observeLeaving(clusters, mayPrune);
    const now = this.#cluster.clock.now();
    this.#activeSince ??= now;
    return {
      ...clusters,
      ...leaving,
      record,
      newest,
      lastGood,
      settings: rendered && rolloutSettingsOf(subscription),
      refresh,
      mayPrune,
      isPreview,
      order,
      writeErrors: this.#writer.errors,
      activeSince: this.#activeSince,
      now,
    };
  }

  async #restoreLastGood({ good = "" }: FleetRecord): Promise<RenderedRevision> {
    if (this.#lastGood?.source !== good) this.#lastGood = await this.#runtime.tracker.restore(good);
    if (this.#lastGood) return this.#lastGood;
    throw new Problem("FetchFailed", "the rollout failed, and the last good revision cannot be read to roll back to");
  }

  #undelivered({ selection, sent }: ObservedClusters): ClusterStatus[] {
    return undeliveredStatuses(selection, sent, namespaceOf(this.#runtime));
  }
}
