import type { Checkpoint } from "../api/inventory.ts";
import { refKey } from "../api/object.ts";
import type { Cluster } from "../kube/cluster.ts";
import type { ServedResource } from "../kube/discovery.ts";
import type { Manifest } from "../manifest/manifest.ts";
import { HookRunner } from "./hooks/hook-runner.ts";
import type { Inventory } from "./inventory/inventory.ts";
import { type InventoryStore, pendingEntry } from "./inventory/store.ts";
import type { KindView, LiveCache } from "./live/live-cache.ts";
import type { RelatedCache, RelatedUse } from "./live/related-cache.ts";
import type { Policy, PruneOptions } from "./policy.ts";
import { isFailure, type PruneResult, type SyncResult } from "./result.ts";
import type { Declared } from "./rules/declaration.ts";
import { isNamespace } from "./rules/kinds.ts";
import { projectOf } from "./rules/project.ts";
import { pruneShared } from "./shared/prune.ts";
import { applyInOrder } from "./sync/apply-in-order.ts";
import { keepConfigInUse } from "./sync/config-users.ts";
import type { DeclarationCache, Located } from "./sync/locate.ts";
import { locate } from "./sync/locate.ts";
import { measureSync } from "./sync/metrics.ts";
import type { Pass } from "./sync/pass.ts";
import { prune } from "./sync/prune.ts";
import { Retries } from "./sync/retries.ts";

export interface SyncRequest {
  readonly manifests: readonly Manifest[];
  readonly policy: Policy;
  /** Without this, a sole owner deletes nothing. */
  readonly prune?: PruneOptions;
  /** Stored with the inventory: `source` at once, the rest when every object has applied. */
  readonly checkpoint?: Pick<Checkpoint, "revision" | "source">;
  /** Called after the writes and before the inventory's last save, for a record that would delay them to work out. */
  beforeSave?(): void;
  /** A value that differs from the last one means that a user asks for a sync. */
  readonly refresh?: string;
  /**
   * For a preview, in which nothing becomes healthy: every wave goes at once. The prune runs even after a failure,
   * which may be the dry run's alone. `viewInstead` answers for a kind that cannot be listed, or throws.
   */
  readonly preview?: { viewInstead(resource: ServedResource, error: unknown): Promise<KindView> };
  /** No run of hooks starts or ends, as while a time window is closed. */
  readonly leavesHooks?: boolean;
}

/** The objects of one owner in one cluster. Calls to `sync` must not overlap. */
export class AppliedSet<Store extends InventoryStore = Inventory> {
  readonly inventory: Store;
  readonly #cluster: Cluster;
  readonly #live: LiveCache;
  readonly #related: RelatedCache;
  readonly #ownerKind: string;
  readonly #retries = new Retries();
  readonly #declarations: DeclarationCache = new WeakMap();
  readonly #driftChecks: Pass["driftChecks"] = new Map();
  readonly #follow: Pass["follow"];
  #lastRequest: SyncRequest | undefined;
  #awaitsKinds = false;

  constructor(
    cluster: Cluster,
    { live, related }: { live: LiveCache; related: RelatedCache },
    ownerKind: string,
    inventory: Store,
    follow: Pass["follow"],
  ) {
    this.#ownerKind = ownerKind;
    this.#follow = follow;
    this.#cluster = cluster;
    this.#live = live;
    this.#related = related;
    this.inventory = inventory;
  }

  get awaitsKinds(): boolean {
    return this.#awaitsKinds;
  }

  locate(manifests: readonly Manifest[], policy: Policy): Promise<Located> {
    return locate(manifests, policy, this.#cluster.discovery, this.#declarations);
  }

  /** What a sync of these manifests would apply, and the keys of the hooks that it would neither apply nor prune. */
  async select(manifests: readonly Manifest[], policy: Policy): Promise<Located & { resting: string[] }> {
    const hooks = await this.#openHooks(manifests, policy, false);
    const resting = hooks.resting.map(({ key }) => key);
    return { ...(await this.locate(hooks.plan.manifests, policy)), resting };
  }

  #openHooks(manifests: readonly Manifest[], policy: Policy, requested: boolean): Promise<HookRunner> {
    const declare = async (some: readonly Manifest[]): Promise<Declared[]> => [
      ...(await this.locate(some, policy)).declared.values(),
    ];
    const context = { cluster: this.#cluster, inventory: this.inventory, policy, requested, declare };
    // A work is applied as it is. Its hooks are the business of whoever wrote it.
    return HookRunner.open(context, manifests, !policy.sharing);
  }

  /**
   * Records, applies, then prunes. With nothing changed it makes no request. It throws when aborted, when the server
   * is unreachable or when the inventory cannot be saved; what was done by then is remembered.
   */
  sync(request: SyncRequest, signal: AbortSignal): Promise<SyncResult> {
    return measureSync(this.#cluster.metrics, this.#ownerKind, signal, () => this.#sync(request, signal));
  }

  async #sync(request: SyncRequest, signal: AbortSignal): Promise<SyncResult> {
    const { inventory } = this;
    const views = new Map<ServedResource, Promise<KindView>>();
    const related = this.#related.use(this);
    const begun = this.#begin(request, views, related, signal);
    const hooks = await this.#openHooks(request.manifests, request.policy, begun.requested);
    const located = await this.locate(hooks.plan.manifests, request.policy);
    const pass = { ...begun, declared: located.declared };
    if (!request.leavesHooks) await hooks.start();
    this.#awaitsKinds = located.unplaced.some(({ failure }) => failure.reason === "KindNotServed");

    if (request.checkpoint) inventory.record({ source: request.checkpoint.source });
    for (const [key, declared] of located.declared) {
      if (inventory.get(key)) continue;
      inventory.set(pendingEntry(declared));
      // Earlier releases recorded a declared Project as such. It is this Namespace, and so must not be pruned.
      if (isNamespace(declared.ref)) inventory.delete(refKey(projectOf(declared.ref)));
    }
    // Before any write, so that a crash leaves no object unrecorded.
    if (inventory.hasUnsavedAdditions || hooks.hasStartedRun) await inventory.save();

    try {
      const order = { turns: hooks.plan.turns, holds: hooks.holds, skipsWaves: request.preview !== undefined };
      const applied = await applyInOrder(pass, located, order);
      const outcomes = [...applied, ...(await hooks.finish(applied, request.leavesHooks))];
      const kept = hooks.withResting(located.declared);
      inventory.record({ refresh: request.refresh });
      const allApplied = !outcomes.some(({ verdict }) => isFailure(verdict));
      if (allApplied && request.checkpoint) inventory.record(request.checkpoint);
      // In a preview nothing rolls out, and it shows where the revision ends.
      const options = request.preview
        ? request.prune
        : request.prune && keepConfigInUse(inventory, located.declared, outcomes, request.prune);
      let pruned: PruneResult | undefined;
      if (request.policy.sharing) pruned = await pruneShared(pass, located.declared, request.policy.sharing);
      else if ((allApplied || request.preview) && options) {
        const postponed = request.preview ? undefined : hooks.postponePrune(applied, kept);
        pruned = postponed ?? (await prune(pass, kept, options));
      }
      if (pruned) pruned = hooks.afterPrune(pruned, kept);
      if (hooks.wakeAt) this.#retries.wakeAt(hooks.wakeAt);
      this.#live.release(this, [...views.keys()]);
      related.releaseUnused();
      return { outcomes, pruned, retryAt: this.#retries.takeNextRetry(this.#cluster.clock.now()) };
    } finally {
      request.beforeSave?.();
      await inventory.save();
    }
  }

  #begin(
    request: SyncRequest,
    views: Map<ServedResource, Promise<KindView>>,
    related: RelatedUse,
    signal: AbortSignal,
  ): Omit<Pass, "declared"> {
    const { policy, manifests, refresh, preview } = request;
    const requested = refresh !== undefined && refresh !== this.inventory.checkpoint.refresh;
    const last = this.#lastRequest;
    const isNew = manifests !== last?.manifests || policy.client.impersonating !== last.policy.client.impersonating;
    if (requested || isNew) this.#retries.forgetFailures();
    if (requested) this.#retries.forgetRepairs();
    if (isNew) this.#driftChecks.clear();
    this.#lastRequest = request;
    return {
      cluster: this.#cluster,
      inventory: this.inventory,
      retries: this.#retries,
      driftChecks: this.#driftChecks,
      policy,
      requested,
      signal,
      follow: this.#follow,
      related: related.view,
      view: (resource) => {
        const view =
          views.get(resource) ??
          this.#live.view(resource, this).catch(preview && ((error) => preview.viewInstead(resource, error)));
        views.set(resource, view);
        return view;
      },
    };
  }
}
