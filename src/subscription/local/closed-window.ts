import { count, shortRevision } from "../../api/text.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import { undeclaredIn } from "../../apply/inventory/store.ts";
import type { Policy } from "../../apply/policy.ts";
import type { Outcome, SyncResult } from "../../apply/result.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import type { DeliveryResult } from "../destination.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import { resultOf } from "./result.ts";

/** The last sync that ran while the window was open. */
export interface LastSync {
  readonly source: string;
  readonly synced: SyncResult;
}

/** Finds out how a Subscription stands while its time window is closed, and writes to none of its objects. */
export class ClosedWindowObserver {
  readonly #set: AppliedSet;
  readonly #policy: Policy;
  readonly #signal: AbortSignal;

  /** The policy must report drift, not repair it. */
  constructor(set: AppliedSet, policy: Policy, signal: AbortSignal) {
    this.#set = set;
    this.#signal = signal;
    this.#policy = {
      ...policy,
      refuseTakeover: async (declared, live) =>
        (await policy.refuseTakeover(declared, live)) ?? "it has changed hands, and is taken back in the next window",
    };
  }

  async observe(
    newest: RenderedRevision | undefined,
    enforced: RenderedRevision | undefined,
    last: LastSync | undefined,
  ): Promise<DeliveryResult | undefined> {
    if (!newest) return this.#observeIfApplied(enforced);
    const { writes, removals } = await this.#backlog(newest.rendering.manifests);
    if (writes + removals === 0) return this.#observeIfApplied(newest);

    const observed = await this.#observeIfApplied(enforced);
    // A failure does not end when the window closes, and held deletions can be approved for the next one.
    if (last?.source === newest.source && needsAttention(last.synced)) {
      const { outcomes, pruned } = last.synced;
      const synced = {
        outcomes: observed?.objects?.outcomes ?? outcomes.map(withoutRepair),
        pruned: pruned && { ...pruned, deleted: [] },
      };
      return resultOf(synced, newest.revision);
    }
    const message = `${shortRevision(newest.revision)} waits with ${count(writes + removals, "change")}`;
    return { notices: [], ...observed, failure: { reason: "Blocked", message } };
  }

  /** Undefined if the manifests have changes that wait for the window. */
  async observeManifests(manifests: readonly Manifest[]): Promise<SyncResult | undefined> {
    return (await this.#backlog(manifests)).writes === 0 ? this.#read(manifests) : undefined;
  }

  /** By the inventory rather than the revision's name, so that a commit which changes nothing here is no backlog. */
  async #backlog(manifests: readonly Manifest[]): Promise<{ writes: number; removals: number }> {
    const { inventory } = this.#set;
    const { declared, unplaced, resting } = await this.#set.select(manifests, this.#policy);
    const changed = [...declared].filter(([key, { digest }]) => inventory.get(key)?.digest !== digest);
    return {
      writes: changed.length + unplaced.length,
      removals: undeclaredIn(inventory, declared).length - resting.length,
    };
  }

  async #observeIfApplied(rendered: RenderedRevision | undefined): Promise<DeliveryResult | undefined> {
    const synced = rendered && (await this.observeManifests(rendered.rendering.manifests));
    return synced && { ...resultOf(synced, rendered.revision), remarks: rendered.rendering.remarks };
  }

  /** With nothing left to write, a sync that reports drift and takes nothing over only reads. */
  #read(manifests: readonly Manifest[]): Promise<SyncResult> {
    // The request for a sync that was last served, so that a newer one waits for the window.
    const { refresh } = this.#set.inventory.checkpoint;
    return this.#set.sync({ manifests, policy: this.#policy, refresh, leavesHooks: true }, this.#signal);
  }
}

function needsAttention({ outcomes, pruned }: SyncResult): boolean {
  return Boolean(pruned?.held || pruned?.failed.length || outcomes.some(({ verdict }) => verdict.state === "failed"));
}

/** A repair is announced once. */
function withoutRepair(outcome: Outcome): Outcome {
  const { verdict } = outcome;
  return verdict.state === "repaired" ? { ...outcome, verdict: { ...verdict, state: "unchanged" } } : outcome;
}
