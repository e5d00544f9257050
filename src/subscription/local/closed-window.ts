import { Problem } from "../../api/problem.ts";
import { count, shortRevision } from "../../api/text.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import type { Policy } from "../../apply/policy.ts";
import type { Outcome, SyncResult } from "../../apply/result.ts";
import { locate } from "../../apply/sync/locate.ts";
import type { Context } from "../context.ts";
import type { Member } from "../runtime.ts";
import type { ReadResult, RenderedRevision } from "../source/tracker.ts";
import type { Summary } from "../status/conditions.ts";
import { policyOf } from "./policy.ts";

/** A sync that ran while the window was open. */
export interface Delivery {
  readonly source: string;
  readonly result: SyncResult;
}

/** Finds out how a Subscription stands while its time window is shut, and writes to none of its objects. */
export class Lookout {
  readonly #context: Context;
  readonly #member: Member;
  readonly #set: AppliedSet;
  readonly #policy: Policy;

  constructor(context: Context, member: Member, set: AppliedSet) {
    this.#context = context;
    this.#member = member;
    this.#set = set;
    const policy = policyOf(member, context.peers, context.cluster.client, "report");
    this.#policy = {
      ...policy,
      refuseTakeover: async (declared, live) =>
        (await policy.refuseTakeover(declared, live)) ?? "it has changed hands, and is taken back in the next window",
    };
  }

  async assess(attempt: ReadResult, last: Delivery | undefined, signal: AbortSignal): Promise<Summary> {
    const newest = attempt.problem ? undefined : attempt.candidate;
    if (!newest) return { ...(await this.#observeEnforced(signal)), problem: attempt.problem };
    const { writes, removals } = await this.#backlog(newest);
    if (writes + removals === 0) return this.#observe(newest, signal);

    const observed = await this.#observeEnforced(signal);
    // A failure is not mended by the window closing on it, and held deletions can be approved for the next one.
    if (last?.source === newest.source && isTroubled(last.result)) {
      const { outcomes, pruned } = last.result;
      const result = {
        outcomes: observed.result?.outcomes ?? outcomes.map(withoutNews),
        pruned: pruned && { ...pruned, deleted: [] },
      };
      return { result, enforcedRevision: newest.revision };
    }
    const message = `${shortRevision(newest.revision)} waits with ${count(writes + removals, "change")}`;
    return { ...observed, problem: new Problem("Blocked", message) };
  }

  /** By the inventory rather than the revision's name, so that a commit which changes nothing here is no backlog. */
  async #backlog({ rendering }: RenderedRevision): Promise<{ writes: number; removals: number }> {
    const { inventory } = this.#set;
    const { declared, unplaced } = await locate(rendering.manifests, this.#policy, this.#context.cluster.discovery);
    const changed = [...declared].filter(([key, { digest }]) => inventory.get(key)?.digest !== digest);
    const dropped = [...inventory.entries()].filter(([key]) => !declared.has(key));
    return { writes: changed.length + unplaced.length, removals: dropped.length };
  }

  async #observeEnforced(signal: AbortSignal): Promise<Summary> {
    const { enforced } = this.#member;
    return enforced && (await this.#backlog(enforced)).writes === 0 ? this.#observe(enforced, signal) : {};
  }

  /** Only for a candidate with nothing left to write: a sync that reports drift and takes nothing over then just looks. */
  async #observe({ revision, rendering }: RenderedRevision, signal: AbortSignal): Promise<Summary> {
    // The request last served, so that a newer one is kept for the opening.
    const { refresh } = this.#set.inventory.checkpoint;
    const result = await this.#set.sync({ manifests: rendering.manifests, policy: this.#policy, refresh }, signal);
    return { result, enforcedRevision: revision, remarks: [...rendering.warnings, ...rendering.skipped] };
  }
}

function isTroubled({ outcomes, pruned }: SyncResult): boolean {
  return Boolean(pruned?.held || pruned?.failed.length || outcomes.some(({ verdict }) => verdict.state === "failed"));
}

/** A repair is announced once. */
function withoutNews(outcome: Outcome): Outcome {
  const { verdict } = outcome;
  return verdict.state === "repaired" ? { ...outcome, verdict: { ...verdict, state: "unchanged" } } : outcome;
}
