import { channels } from "../api/channel.ts";
import { digestOf } from "../api/json.ts";
import { annotations } from "../api/keys.ts";
import { asProblem, Problem } from "../api/problem.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import type { AppliedSet } from "../apply/applied-set.ts";
import type { SyncResult } from "../apply/result.ts";
import { isOff, scheduleOf } from "../channel/schedule.ts";
import { noApproval } from "./approval.ts";
import type { Context } from "./context.ts";
import { setFinalizer } from "./finalizer.ts";
import type { Request } from "./fleet/destination.ts";
import type { FleetOutcome } from "./fleet/result.ts";
import { rolloutSettingsOf } from "./fleet/rollout/settings.ts";
import { type Delivery, Lookout } from "./local/closed-window.ts";
import { policyOf, pruneOrderOf } from "./local/policy.ts";
import { importFromOcm } from "./ocm/import-inventory.ts";
import { findDamage } from "./render/damaged-files.ts";
import { isHookFolder } from "./render/walk.ts";
import { inventoryOwner, keyOf, type Member } from "./runtime.ts";
import { type Gate, gateOf } from "./schedule/gate.ts";
import { channelOf, destinationOf, noPlacement, type SyncSettings, syncSettingsOf } from "./settings.ts";
import type { ReadResult } from "./source/tracker.ts";
import type { Summary } from "./status/conditions.ts";

/** What a time window needs remembered from one reconcile to the next. */
const lastDeliveries = new WeakMap<Member, Delivery>();
const foundShut = new WeakSet<Member>();

/** One reconcile of a Subscription that is not being deleted: gate, choose the revision, deliver it. */
export class Sync {
  readonly #context: Context;
  readonly #member: Member;
  readonly #closing = new AbortController();
  /** Aborts when the reconcile is out of date, or the time window closes on it. */
  readonly #signal: AbortSignal;

  constructor(context: Context, member: Member, signal: AbortSignal) {
    this.#context = context;
    this.#member = member;
    this.#signal = AbortSignal.any([signal, this.#closing.signal]);
  }

  /** Undefined means that there is nothing to say until the source has been read. */
  async run(): Promise<Summary | undefined> {
    const member = this.#member;
    const set = await openSet(this.#context, member);
    const gate = gateOf(member.subscription, this.#context.cluster.clock.now());
    const summary = await (gate.state === "open" ? this.#whileOpen(set, gate.until) : this.#whileStopped(set, gate));
    return (
      summary && {
        appliedRevision: set.inventory.checkpoint.revision,
        attemptedRevision: member.tracker.attempt?.revision,
        nextRunAt: gate.until,
        ...summary,
      }
    );
  }

  async #whileStopped(set: AppliedSet, gate: Exclude<Gate, { state: "open" }>): Promise<Summary | undefined> {
    const member = this.#member;
    const { subscription, tracker } = member;
    const { fleet: record } = set.inventory.checkpoint;
    member.fleet?.suspend();
    if (set.inventory.size > 0 || record) await setFinalizer(this.#context, subscription, true);
    if (gate.state !== "shut") return { problem: gate.problem, blocked: gate.state === "invalid" ? {} : undefined };

    foundShut.add(member);
    const blocked = { message: gate.message, opensAt: gate.until };
    const settings = readSettings(subscription);
    if (settings instanceof Problem) return { problem: settings, blocked };
    if (destinationOf(subscription) === "nowhere") return { problem: noPlacement, blocked };
    const { attempt } = tracker;
    if (tracker.isOutdated || !attempt) return undefined;
    if (destinationOf(subscription) === "fleet") {
      const { candidate, problem, revision } = attempt;
      if (problem || !candidate) return { problem, blocked };
      const fleet = await (await this.#context.fleetOf(member)).look(candidate, settings, record ?? {}, this.#signal);
      return { fleet, enforcedRevision: revision, blocked };
    }
    const lookout = new Lookout(this.#context, member, set);
    const found = await lookout.assess(attempt, lastDeliveries.get(member), this.#signal);
    return { ...found, attemptedRevision: attempt.revision, blocked };
  }

  async #whileOpen(set: AppliedSet, closesAt: number | undefined): Promise<Summary | undefined> {
    const { cluster, wake } = this.#context;
    const { clock } = cluster;
    if (foundShut.delete(this.#member)) this.#checkSource();
    const cancel =
      closesAt === undefined ? undefined : clock.after(closesAt - clock.now(), () => this.#closing.abort());
    try {
      return await this.#sync(set);
    } catch (error) {
      if (!this.#closing.signal.aborted) throw error;
      wake(keyOf(this.#member));
      return undefined;
    } finally {
      cancel?.();
    }
  }

  /** A window may be shorter than the time between polls, so its opening is one. Cron times and `off` are respected. */
  #checkSource(): void {
    const { subscription, tracker } = this.#member;
    const { informer, release } = this.#context.cluster.watches.open(channels);
    const channel = informer.get(channelOf(subscription));
    release();
    if (tracker.isOutdated || isOff(subscription.metadata.annotations)) return;
    try {
      if (scheduleOf(channel?.metadata.annotations).eager) tracker.follow(subscription);
    } catch {
      // The tracker reports a bad schedule.
    }
  }

  async #sync(set: AppliedSet): Promise<Summary | undefined> {
    const { subscription, tracker } = this.#member;
    const settings = readSettings(subscription);
    if (settings instanceof Problem) return { problem: settings };
    const destination = destinationOf(subscription);
    const { attempt } = tracker;
    if (destination !== "nowhere" && (tracker.isOutdated || !attempt)) return undefined;

    const served =
      attempt && destination !== "nowhere" ? await this.#deliver(set, settings, attempt) : { problem: noPlacement };
    // Where it no longer delivers it declares nothing, which is a large deletion like any other.
    const revision = served.enforcedRevision ?? set.inventory.checkpoint.revision ?? "none";
    const mayPrune = served.problem === undefined || served.problem === noPlacement;
    const summary: Summary = {
      enforcedRevision: revision,
      result: destination === "here" || !mayPrune ? undefined : await this.#withdraw(set, settings, revision),
      fleet:
        destination === "fleet" || !set.inventory.checkpoint.fleet
          ? undefined
          : await this.#toFleet(set, { settings, revision, mayPrune }),
      ...served,
    };
    await this.#spendApproval(summary);
    return summary;
  }

  async #deliver(set: AppliedSet, settings: SyncSettings, attempt: ReadResult): Promise<Summary> {
    const member = this.#member;
    const isLocal = destinationOf(member.subscription) === "here";
    const problem = attempt.problem ?? (await this.#accept(set, attempt, isLocal));
    const { enforced } = member;
    const attemptedRevision = attempt.revision;
    // One that was rendered for the other destination has that one's overrides.
    if (!enforced || isLocal !== (enforced.recipe.cluster === undefined)) {
      this.#restoreLastGood(set, attempt);
      return { problem, attemptedRevision };
    }

    const { revision, source, rendering } = enforced;
    await setFinalizer(this.#context, member.subscription, true);
    set.inventory.record({ trust: member.rights.basis });
    const remarks = [...rendering.warnings, ...rendering.skipped];
    const summary = { problem, attemptedRevision, enforcedRevision: revision, remarks };
    // Unreadable is never empty: while the newest revision is in doubt, the last good one is enforced and nothing goes.
    const mayPrune = !problem;
    if (!isLocal) {
      const fleet = await this.#toFleet(set, { settings, revision, mayPrune, candidate: enforced });
      return { ...summary, fleet, remarks: remarks.filter((remark) => !isHookFolder(remark)) };
    }

    const policy = policyOf(member, this.#context.peers, this.#context.cluster.client, settings.drift);
    const result = await set.sync(
      {
        manifests: rendering.manifests,
        policy,
        prune: mayPrune ? pruneOrderOf(this.#context, this.#member, policy, settings, revision) : undefined,
        checkpoint: { revision, source },
        refresh: member.subscription.metadata.annotations?.[annotations.manualRefreshTime],
      },
      this.#signal,
    );
    lastDeliveries.set(member, { source, result });
    const contentOf = (): string => digestOf(Array.from(set.inventory.entries(), ([, { digest }]) => digest).sort());
    return { ...summary, result, contentOf };
  }

  async #toFleet({ inventory }: AppliedSet, request: Omit<Request, "inventory" | "signal">): Promise<FleetOutcome> {
    return (await this.#context.fleetOf(this.#member)).deliver({ ...request, inventory, signal: this.#signal });
  }

  /** Makes a readable candidate the enforced one, or says why not. */
  async #accept({ inventory }: AppliedSet, { candidate }: ReadResult, isLocal: boolean): Promise<Problem | undefined> {
    const member = this.#member;
    if (!candidate || candidate === member.enforced) return undefined;
    const isNew = candidate.source !== inventory.checkpoint.source;
    const fleet = isLocal ? undefined : await this.#context.fleetOf(member);
    const problem =
      (await findDamage(member, candidate, inventory, fleet?.surveyor)) ??
      (isNew ? this.#context.peers.dependencyProblem(member) : undefined);
    if (problem) return problem;
    member.superseded = member.enforced;
    member.enforced = candidate;
    return undefined;
  }

  /** After a restart the last good revision is known only by name. It is rendered again apart from this reconcile. */
  #restoreLastGood({ inventory }: AppliedSet, attempt: ReadResult): void {
    const member = this.#member;
    const { source } = inventory.checkpoint;
    if (!source || member.restoredAfter === attempt) return;
    member.restoredAfter = attempt;
    void member.tracker.restore(source).then((candidate) => {
      member.enforced ??= candidate;
      if (candidate) this.#context.wake(keyOf(member));
    });
  }

  async #withdraw(set: AppliedSet, settings: SyncSettings, revision: string): Promise<SyncResult | undefined> {
    if (set.inventory.size === 0) return undefined;
    const policy = policyOf(this.#member, this.#context.peers, this.#context.cluster.client, settings.drift);
    return set.sync(
      { manifests: [], policy, prune: pruneOrderOf(this.#context, this.#member, policy, settings, revision) },
      this.#signal,
    );
  }

  /** An approval is removed once used, or a later change of path at the same commit would inherit it. */
  async #spendApproval({ result, fleet }: Summary): Promise<void> {
    if (!result?.pruned?.usedApproval && !fleet?.usedApproval) return;
    const patch = { metadata: { annotations: noApproval } };
    await this.#context.cluster.client.patch(subscriptions, this.#member.subscription.metadata, patch);
  }
}

function readSettings(subscription: Subscription): SyncSettings | Problem {
  try {
    rolloutSettingsOf(subscription);
    return syncSettingsOf(subscription);
  } catch (error) {
    return asProblem(error, "InvalidSubscription");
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
