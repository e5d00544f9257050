import { annotations, isPaused, labels } from "../api/keys.ts";
import { asProblem, Problem } from "../api/problem.ts";
import { subscriptions } from "../api/subscription.ts";
import type { AppliedSet } from "../apply/applied-set.ts";
import type { SyncResult } from "../apply/outcome.ts";
import type { PruneOrder } from "../apply/policy.ts";
import type { Context } from "./context.ts";
import { setFinalizer } from "./finalizer.ts";
import type { Summary } from "./findings.ts";
import { inventoryOwner, keyOf, type Member } from "./member.ts";
import { importFromOcm } from "./ocm-import.ts";
import { policyOf } from "./policy.ts";
import { approves, placementProblem, type SyncSettings, syncSettingsOf } from "./settings.ts";
import type { Attempt } from "./tracker.ts";
import { findWreckage } from "./wreckage.ts";

/** One reconcile of a Subscription that is not being deleted: gate, choose the revision, deliver it. */
export class Sync {
  readonly #context: Context;
  readonly #member: Member;
  readonly #signal: AbortSignal;

  constructor(context: Context, member: Member, signal: AbortSignal) {
    this.#context = context;
    this.#member = member;
    this.#signal = signal;
  }

  /** Undefined means that there is nothing to say until the source has been read. */
  async run(): Promise<Summary | undefined> {
    const member = this.#member;
    const { subscription, tracker } = member;
    const set = await openSet(this.#context, member);
    const known = (): Summary => ({
      appliedRevision: set.inventory.checkpoint.revision,
      attemptedRevision: tracker.attempt?.revision,
    });

    if (isPaused(subscription)) {
      if (set.inventory.size > 0) await setFinalizer(this.#context, subscription, true);
      return {
        ...known(),
        problem: new Problem("Paused", `nothing is written while the label ${labels.pause} is "true"`),
      };
    }
    let settings: SyncSettings;
    try {
      settings = syncSettingsOf(subscription);
    } catch (error) {
      return { ...known(), problem: asProblem(error, "InvalidSubscription") };
    }

    const unplaced = placementProblem(subscription);
    if (unplaced) return { ...(await this.#withdraw(set, settings)), ...known(), problem: unplaced };
    if (tracker.isOutdated || !tracker.attempt) return undefined;
    const delivered = await this.#deliver(set, settings, tracker.attempt);
    return { ...known(), ...delivered };
  }

  async #deliver(set: AppliedSet, settings: SyncSettings, attempt: Attempt): Promise<Summary> {
    const member = this.#member;
    const problem = attempt.problem ?? this.#accept(set, attempt);
    const { enforced } = member;
    const attemptedRevision = attempt.revision;
    if (!enforced) {
      this.#restoreLastGood(set, attempt);
      return { problem, attemptedRevision };
    }

    const { revision, source, rendering } = enforced;
    await setFinalizer(this.#context, member.subscription, true);
    const result = await set.sync(
      {
        manifests: rendering.manifests,
        policy: policyOf(member, this.#context.peers, this.#context.cluster.client, settings.drift),
        // Unreadable is never empty: while the newest revision is in doubt, the last good one is enforced and nothing goes.
        prune: problem ? undefined : this.#pruneOrder(settings, revision),
        checkpoint: { revision, source },
        refresh: member.subscription.metadata.annotations?.[annotations.manualRefreshTime],
      },
      this.#signal,
    );
    await this.#spendApproval(result);
    return {
      problem,
      result,
      attemptedRevision,
      enforcedRevision: revision,
      remarks: [...rendering.warnings, ...rendering.skipped],
    };
  }

  /** Makes a readable candidate the enforced one, or says why not. */
  #accept({ inventory }: AppliedSet, { candidate }: Attempt): Problem | undefined {
    const member = this.#member;
    if (!candidate || candidate === member.enforced) return undefined;
    const isNew = candidate.source !== inventory.checkpoint.source;
    const problem =
      findWreckage(candidate.rendering, inventory) ??
      (isNew ? this.#context.peers.dependencyProblem(member) : undefined);
    if (problem) return problem;
    member.superseded = member.enforced;
    member.enforced = candidate;
    return undefined;
  }

  /** After a restart the last good revision is known only by name. It is rendered again apart from this reconcile. */
  #restoreLastGood({ inventory }: AppliedSet, attempt: Attempt): void {
    const member = this.#member;
    const { source } = inventory.checkpoint;
    if (!source || member.restoredAfter === attempt) return;
    member.restoredAfter = attempt;
    void member.tracker.restore(source).then((candidate) => {
      member.enforced ??= candidate;
      if (candidate) this.#context.wake(keyOf(member));
    });
  }

  /** Losing its placement leaves a Subscription with nothing to declare here, which is a large deletion like any other. */
  async #withdraw(set: AppliedSet, settings: SyncSettings): Promise<Summary> {
    if (set.inventory.size === 0) return {};
    const member = this.#member;
    const revision = set.inventory.checkpoint.revision ?? "none";
    const policy = policyOf(member, this.#context.peers, this.#context.cluster.client, settings.drift);
    const result = await set.sync({ manifests: [], policy, prune: this.#pruneOrder(settings, revision) }, this.#signal);
    await this.#spendApproval(result);
    return { result, enforcedRevision: revision };
  }

  #pruneOrder({ pruneLimit }: SyncSettings, revision: string): PruneOrder {
    return {
      guard: { limit: pruneLimit, approved: approves(this.#member.subscription, revision) },
      findSuccessors: (refs) => this.#context.peers.successors(this.#member, refs, true),
    };
  }

  /** An approval is removed once used, or a later change of path at the same commit would inherit it. */
  async #spendApproval({ pruned }: SyncResult): Promise<void> {
    if (!pruned?.usedApproval) return;
    const patch = { metadata: { annotations: { [annotations.approvePrune]: null } } };
    await this.#context.cluster.client.patch(subscriptions, this.#member.subscription.metadata, patch);
  }
}

/** The Subscription's objects, including on first sight those that OCM's controller applied for it. */
export async function openSet({ pipeline, peers, cluster, wake }: Context, member: Member): Promise<AppliedSet> {
  const key = keyOf(member);
  const set = await pipeline.open(inventoryOwner(member.subscription), () => wake(key));
  if (!set.inventory.isStored && !member.hasCheckedForOcm) {
    const packages = (await member.reporter.readDetails(member.subscription))?.statuses?.packages ?? [];
    await importFromOcm(packages, set.inventory, policyOf(member, peers, cluster.client, "repair"), cluster.discovery);
  }
  member.hasCheckedForOcm = true;
  return set;
}
