import type { DeletionOrder } from "../../api/deletion-order.ts";
import { digestOf } from "../../api/json.ts";
import { annotations } from "../../api/keys.ts";
import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import type { Problem } from "../../api/problem.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import { DryRunClient } from "../../apply/dry-run.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import type { Policy, PruneOptions } from "../../apply/policy.ts";
import type { CurrentOwner } from "../../apply/rules/ownership.ts";
import { isAllowed } from "../../kube/access.ts";
import type { KubeClient } from "../../kube/client.ts";
import { findCascade } from "../cascade.ts";
import type { Context } from "../context.ts";
import type { DeliveryRequest, DeliveryResult, Destination, ObserveRequest, Preview } from "../destination.ts";
import type { Destroyer } from "../destruction.ts";
import { curatorsIn, destroyersAmong } from "../destruction.ts";
import { exemptSetsInUse } from "../image-sets/hiding.ts";
import type { Claims } from "../ownership/claims.ts";
import { namespaceOf } from "../ownership/claims.ts";
import type { NextOwner } from "../ownership/peers.ts";
import { reasonsToLeave } from "../ownership/peers.ts";
import { thisCluster } from "../plan/plan.ts";
import { isNamespaceTerminating } from "../removal.ts";
import { contentOf } from "../render/content.ts";
import { findDamagedFile, suspectsIn } from "../render/damaged-files.ts";
import { isHookFolder } from "../render/walk.ts";
import type { SubscriptionRuntime } from "../runtime.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { recordChange } from "../status/last-change.ts";
import type { LastSync } from "./closed-window.ts";
import { ClosedWindowObserver } from "./closed-window.ts";
import { subscriptionPolicy } from "./policy.ts";
import { dryRun } from "./preview/preview.ts";
import { resultOf } from "./result.ts";

/** Delivers to the hub's own cluster, by running the engine here. */
export class LocalDestination implements Destination {
  readonly #context: Context;
  readonly #runtime: SubscriptionRuntime;
  #lastSync: LastSync | undefined;

  constructor(context: Context, runtime: SubscriptionRuntime) {
    this.#context = context;
    this.#runtime = runtime;
  }

  async check({ rendering }: RenderedRevision, inventory: Inventory): Promise<Problem | undefined> {
    if (suspectsIn(rendering).every(isHookFolder)) return undefined;
    return findDamagedFile(
      rendering,
      Array.from(inventory.entries(), ([, entry]) => entry),
    );
  }

  async destroyers({ rendering }: RenderedRevision): Promise<Destroyer[]> {
    return destroyersAmong(curatorsIn(rendering));
  }

  async apply(request: DeliveryRequest, rendered: RenderedRevision): Promise<DeliveryResult> {
    const { set, settings, signal } = request;
    const { revision, source, rendering } = rendered;
    const context = { subscription: this.#runtime.key, cluster: thisCluster, revision };
    const policy = { ...this.policy(settings.drift), context };
    const synced = await set.sync(
      {
        manifests: rendering.manifests,
        policy,
        prune: request.mayPrune
          ? unlessRewritten(set.inventory, this.#pruneOptions(policy, request, revision))
          : undefined,
        checkpoint: { revision, source },
        beforeSave: () => recordChange(set.inventory, rendered, contentOf(rendering.manifests)),
        refresh: this.#runtime.subscription.metadata.annotations?.[annotations.manualRefreshTime],
      },
      signal,
    );
    this.#lastSync = { source, synced };
    const digest = (): string => digestOf(Array.from(set.inventory.entries(), ([, entry]) => entry.digest).sort());
    return {
      ...resultOf(synced, revision),
      remarks: rendering.remarks,
      content: { digest, isProven: false },
    };
  }

  async withdraw(request: DeliveryRequest): Promise<DeliveryResult | undefined> {
    if (!request.mayPrune) return undefined;
    const policy = this.policy(request.settings.drift);
    const prune = this.#pruneOptions(policy, request);
    return resultOf(await request.set.sync({ manifests: [], policy, prune }, request.signal));
  }

  observe({ set, signal }: ObserveRequest, newest: RenderedRevision | undefined): Promise<DeliveryResult | undefined> {
    const observer = new ClosedWindowObserver(set, this.policy("report"), signal);
    return observer.observe(newest, this.#runtime.enforced, this.#lastSync);
  }

  preview(request: DeliveryRequest, rendered: RenderedRevision | undefined): Promise<Preview> {
    const { cluster } = this.#context;
    const client = new DryRunClient(cluster.client.connection);
    const policy = this.policy(request.settings.drift, client);
    const sync = { manifests: rendered?.rendering.manifests ?? [], policy, prune: this.#pruneOptions(policy, request) };
    return dryRun(request.set, { ...sync, suppliers: request.suppliersOn?.(thisCluster) }, client.record, cluster);
  }

  async remove(
    set: AppliedSet,
    order: DeletionOrder | undefined,
    signal: AbortSignal,
  ): Promise<DeliveryResult | undefined> {
    const { client, log } = this.#context.cluster;
    const { key, subscription, rights } = this.#runtime;
    const policy = this.policy("repair");
    const synced = await set.sync({ manifests: [], policy, prune: this.#pruneOptions(policy, { set, order }) }, signal);
    const { kept = [], failed = [] } = synced.pruned ?? {};
    // An account's rights go with its namespace, and waiting for them would keep the namespace for ever.
    if (failed.length > 0 && !(rights.account && (await isNamespaceTerminating(client, subscription))))
      return resultOf(synced);
    for (const { ref, why } of kept) log.info({ subscription: key, object: describeRef(ref) }, why);
    return undefined;
  }

  /** How the engine is to treat the Subscription's objects. Rights are those of this moment, whatever was rendered when. */
  policy(drift: Policy["drift"], client: KubeClient = this.#context.cluster.client): Policy {
    const { peers } = this.#context;
    const { key, rights, subscription } = this.#runtime;
    const caughtUp = new Map<string | undefined, Promise<void> | undefined>();
    const currentOwner = async (mark: string | undefined, ref: ObjectRef): Promise<CurrentOwner> => {
      // It may be about to read the same commit, in which it no longer declares the object.
      if (!caughtUp.has(mark)) caughtUp.set(mark, peers.claimsOf(mark ?? "")?.catchUp());
      await caughtUp.get(mark);
      return peers.currentOwner(mark, ref);
    };
    const labelsOf: Policy["labelsOf"] = (mark) => (mark === key ? subscription.metadata.labels : peers.labelsOf(mark));
    return subscriptionPolicy({ key, rights, kindRules: subscription.spec, drift, currentOwner, labelsOf }, client);
  }

  /** Without settings nothing is held: a deleted Subscription cannot be asked for approval. */
  #pruneOptions(
    policy: Policy,
    { set, order, settings }: Pick<DeliveryRequest, "set" | "order"> & Partial<DeliveryRequest>,
    revision = set.inventory.checkpoint.revision,
  ): PruneOptions {
    return {
      guard: settings && { limit: settings.pruneLimit },
      order,
      context: { subscription: this.#runtime.key, cluster: thisCluster, revision },
      findCascade: (child) => findCascade(this.#context, child),
      findNextOwners: (refs) => this.#findNextOwners(refs),
      findExemptions: (refs) => exemptSetsInUse(this.#context.cluster, policy, refs),
    };
  }

  async #findNextOwners(refs: readonly ObjectRef[]): Promise<Map<string, string>> {
    const withinRights = async ({ peer, declared, inDoubt }: NextOwner): Promise<NextOwner> => {
      const writable: ObjectRef[] = [];
      for (const ref of declared) if (await this.#mayWrite(peer, ref)) writable.push(ref);
      return { peer, declared: writable, inDoubt };
    };
    const nextOwners = await this.#context.peers.findNextOwners(this.#runtime, "local", refs);
    return reasonsToLeave(await Promise.all(nextOwners.map(withinRights)));
  }

  /** With an account anything can be declared, so a claim counts only if the account could act on it. */
  async #mayWrite(peer: Claims, ref: ObjectRef): Promise<boolean> {
    const { account } = peer.rights;
    if (!account) return true;
    const { client, discovery } = this.#context.cluster;
    const resource = await discovery.findAnyVersion(ref.group, ref.kind);
    const asAccount = client.asServiceAccount(namespaceOf(peer), account);
    return resource !== undefined && isAllowed(asAccount, "patch", resource, ref);
  }
}

/** Before anything is deleted, makes sure that no other hub has recorded a revision since this one looked. */
function unlessRewritten(inventory: Inventory, options: PruneOptions): PruneOptions {
  return { ...options, findNextOwners: (refs) => inventory.checkUnchanged().then(() => options.findNextOwners(refs)) };
}
