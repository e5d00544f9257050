import { asProblem, Problem } from "../../api/problem.ts";
import { advance, indexOf } from "../../apply/works/next-works.ts";
import type { Layout } from "../../apply/works/packing.ts";
import type { Work, WorkProgress } from "../../apply/works/work.ts";
import type { WorkCache } from "../../apply/works/work-cache.ts";
import { backoffDelay, type Clock } from "../../kube/clock.ts";
import { ApiError, ConnectionError, hasStatus } from "../../kube/errors.ts";
import { type Gap, isFailing, removableIn, type Site } from "./cluster-state.ts";

export interface Errand {
  readonly rollout: string;
  readonly revision: string;
  readonly hasStarted: boolean;
  /** Its start must be recorded even if nothing can be shipped yet, since its deadline counts from then. */
  readonly mustStamp: boolean;
  readonly mayPrune: boolean;
  readonly removeWhen: "applied" | "healthy";
}

interface Setback {
  readonly problem: Problem | undefined;
  readonly failures: number;
  readonly retryAt: number;
}

const backoff = { first: 500, longest: 60_000 };

/** Writes one Subscription's works. A cluster whose write fails is retried with backoff, and holds up no other. */
export class Courier {
  readonly #shipments: WorkCache;
  readonly #owner: string;
  readonly #clock: Clock;
  readonly #setbacks = new Map<string, Setback>();

  constructor(shipments: WorkCache, owner: string, clock: Clock) {
    this.#shipments = shipments;
    this.#owner = owner;
    this.#clock = clock;
  }

  problemOf(cluster: string): Problem | undefined {
    return this.#setbacks.get(cluster)?.problem;
  }

  /** Forgets the setbacks that are over or no longer matter, and says when the first of the rest is due. */
  nextRetry(): number | undefined {
    const now = this.#clock.now();
    for (const [name, { retryAt }] of this.#setbacks) if (retryAt + backoff.longest < now) this.#setbacks.delete(name);
    const times = Array.from(this.#setbacks.values(), ({ retryAt }) => retryAt).filter((time) => time > now);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  /** Takes a cluster one step on. Returns whether anything was written. */
  ship(site: Site, gap: Gap, errand: Errand): Promise<boolean> {
    return this.#attempt(site.name, async () => {
      const { consignment, found } = gap;
      const removable = new Set(errand.mayPrune ? removableIn(gap).map(({ key }) => key) : []);
      const orders = { withheld: new Set(gap.conflicts.keys()), removable, removeWhen: errand.removeWhen };
      const layout = advance(site.parts, consignment, found, orders);
      const first = site.parts.find(({ isDeleting }) => !isDeleting);
      if (errand.mustStamp && layout.size === 0 && first) layout.set(indexOf(first), [...first.parcels.values()]);
      if (layout.size === 0) return false;
      const address = { owner: this.#owner, cluster: site.name };
      const shipments = this.#shipments;
      return shipments.inTurn(site.name, async () => {
        // Someone else got there since the survey. That is a conflict like any other, and is looked at again.
        if (gap.unclaimed.some((key) => shipments.rivalFor(address, key))) throw new ApiError(409, {});
        await shipments.write(address, site.parts, layout, consignment, this.#stamp(site, gap, errand, layout));
        return true;
      });
    });
  }

  /** Deletes a cluster's works. Returns false if some must wait. */
  recall(cluster: string, parts: readonly Work[]): Promise<boolean> {
    return this.#attempt(cluster, async () => {
      const remaining = parts.filter(({ isDeleting }) => !isDeleting);
      if (remaining.some(mustBeAnsweredFirst)) return false;
      for (const part of remaining) await this.#shipments.delete(part);
      return true;
    });
  }

  #stamp(site: Site, { consignment, found, sizeBefore }: Gap, errand: Errand, layout: Layout): WorkProgress {
    const at = Math.max(this.#clock.now(), (site.stamp?.at ?? 0) + 1);
    const start = errand.hasStarted && site.stamp ? site.stamp : { startedAt: at, wasFailing: isFailing(site) };
    const after = site.parts.flatMap((part) => layout.get(indexOf(part)) ?? [...part.parcels.values()]);
    const leftovers = new Set(found.leftovers.map(({ key }) => key));
    return {
      at,
      revision: errand.revision,
      consignment: consignment.digest,
      rollout: errand.rollout,
      startedAt: start.startedAt,
      wasFailing: start.wasFailing,
      size: after.some(({ key }) => leftovers.has(key)) ? sizeBefore : consignment.size,
    };
  }

  async #attempt(cluster: string, work: () => Promise<boolean>): Promise<boolean> {
    const setback = this.#setbacks.get(cluster);
    if (setback && this.#clock.now() < setback.retryAt) return false;
    try {
      const result = await work();
      this.#setbacks.delete(cluster);
      return result;
    } catch (error) {
      if (error instanceof ConnectionError) throw error;
      const failures = (setback?.failures ?? 0) + 1;
      // The work changed under us, most likely by its agent's report, and the watch is about to say so.
      const problem = hasStatus(error, 409) && failures < 5 ? undefined : explain(error);
      this.#setbacks.set(cluster, {
        problem,
        failures,
        retryAt: this.#clock.now() + (problem ? backoffDelay(backoff, failures) : 50),
      });
      return false;
    }
  }
}

/** OCM's agent spares an object only by an orphaning rule that it has already applied. */
function mustBeAnsweredFirst({ hasAgent, troubles, parcels }: Work): boolean {
  return hasAgent && !troubles && [...parcels.values()].some(({ isOrphaned, isImplied }) => isOrphaned && !isImplied);
}

function explain(error: unknown): Problem {
  if (hasStatus(error, 404) && error.details.kind === "namespaces")
    return new Problem(
      "PropagationFailed",
      "it has no namespace on the hub; accept it with: fleetsync clusters accept",
    );
  return asProblem(error, "PropagationFailed");
}
