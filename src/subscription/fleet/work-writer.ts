import { asProblem, Problem } from "../../api/problem.ts";
import { writeConcurrency } from "../../apply/sync/pass.ts";
import { nextWorks } from "../../apply/works/next-works.ts";
import type { WorkContents } from "../../apply/works/packing.ts";
import type { Work, WorkProgress } from "../../apply/works/work.ts";
import { healthOfWorks } from "../../apply/works/work.ts";
import type { WorkCache, WorksByCluster } from "../../apply/works/work-cache.ts";
import { backoffDelay, type Clock } from "../../kube/clock.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { earliest } from "../../kube/control-loop.ts";
import { ApiError, ConnectionError, hasStatus } from "../../kube/errors.ts";
import type { WriteErrors } from "./cluster-state.ts";
import { removableIn } from "./cluster-state.ts";
import type { WorkUpdate } from "./rollout/decide-rollout.ts";

interface FailedWrite {
  /** Absent for a conflict, which is not worth reporting. */
  readonly problem: Problem | undefined;
  readonly failures: number;
  readonly retryAt: number;
}

const backoff = { first: 500, longest: 60_000 };

/** Writes one Subscription's works. A cluster whose write fails is retried with backoff, and holds up no other. */
export class WorkWriter {
  readonly #works: WorkCache;
  readonly #owner: string;
  readonly #clock: Clock;
  readonly #failed = new Map<string, FailedWrite>();

  constructor(works: WorkCache, owner: string, clock: Clock) {
    this.#works = works;
    this.#owner = owner;
    this.#clock = clock;
  }

  get errors(): WriteErrors {
    return new Map([...this.#failed].flatMap(([name, { problem }]) => (problem ? [[name, problem]] : [])));
  }

  /** Forgets the failures that are too old to matter, and says when the first of the rest may be retried. */
  nextRetry(): number | undefined {
    const now = this.#clock.now();
    for (const [name, { retryAt }] of this.#failed) if (retryAt + backoff.longest < now) this.#failed.delete(name);
    return earliest(...Array.from(this.#failed.values(), ({ retryAt }) => retryAt).filter((time) => time > now));
  }

  /** Takes each cluster's works one step further. */
  async update(updates: readonly WorkUpdate[], signal: AbortSignal): Promise<void> {
    const update = async (each: WorkUpdate): Promise<void> => {
      await this.#attempt(each.cluster.name, () => this.#update(each));
    };
    await forEachConcurrently(updates, writeConcurrency, update, signal);
    signal.throwIfAborted();
  }

  /** Deletes all the works of some clusters. Returns those for which that succeeded. */
  async delete(clusters: readonly string[], works: WorksByCluster, signal: AbortSignal): Promise<string[]> {
    const deleted: string[] = [];
    const deleteWorks = async (cluster: string): Promise<void> => {
      const remaining = (works.get(cluster) ?? []).filter(({ isDeleting }) => !isDeleting);
      if (remaining.some(hasUnconfirmedOrphans)) return;
      for (const work of remaining) await this.#works.delete(work);
      deleted.push(cluster);
    };
    const attempt = (cluster: string): Promise<void> => this.#attempt(cluster, () => deleteWorks(cluster));
    await forEachConcurrently(clusters, writeConcurrency, attempt, signal);
    return deleted;
  }

  async #update(update: WorkUpdate): Promise<void> {
    const { cluster, diff, removeWhen } = update;
    const { name, works } = cluster;
    const removable = new Set(update.mayPrune ? removableIn(diff).map(({ key }) => key) : []);
    const contents = nextWorks(works, diff.desired, diff, {
      withheld: new Set(diff.conflicts.keys()),
      removable,
      removeWhen,
    });
    const first = works.find(({ isDeleting }) => !isDeleting);
    if (update.isStarting && contents.size === 0 && first) contents.set(first.index, [...first.manifests.values()]);
    if (contents.size === 0) return;
    const address = { owner: this.#owner, cluster: name };
    await this.#works.withClusterLock(name, async () => {
      // Another Subscription has sent one of the objects since we looked. The next reconcile sees the conflict.
      if (diff.unclaimed.some((key) => this.#works.conflictingWork(address, key))) throw new ApiError(409, {});
      await this.#works.write(
        address,
        works,
        contents,
        diff.desired,
        progressAfter(update, contents, this.#clock.now()),
      );
    });
  }

  async #attempt(cluster: string, write: () => Promise<void>): Promise<void> {
    const last = this.#failed.get(cluster);
    if (last && this.#clock.now() < last.retryAt) return;
    try {
      await write();
      this.#failed.delete(cluster);
    } catch (error) {
      if (error instanceof ConnectionError) throw error;
      const failures = (last?.failures ?? 0) + 1;
      // The work changed under us, most likely by its agent's report, and the watch is about to say so.
      const problem = hasStatus(error, 409) && failures < 5 ? undefined : explain(error);
      const retryAt = this.#clock.now() + (problem ? backoffDelay(backoff, failures) : 50);
      this.#failed.set(cluster, { problem, failures, retryAt });
    }
  }
}

function progressAfter(update: WorkUpdate, contents: WorkContents, now: number): WorkProgress {
  const { cluster, diff } = update;
  const { works, progress } = cluster;
  const at = Math.max(now, (progress?.at ?? 0) + 1);
  const wasFailing = healthOfWorks(works) === "Failed";
  const start = update.hasStarted && progress ? progress : { startedAt: at, wasFailing };
  const after = works.flatMap(({ index, manifests }) => contents.get(index) ?? [...manifests.values()]);
  const undeclared = new Set(diff.undeclared.map(({ key }) => key));
  return {
    at,
    revision: update.revision,
    consignment: diff.desired.digest,
    rollout: update.rollout,
    startedAt: start.startedAt,
    wasFailing: start.wasFailing,
    size: after.some(({ key }) => undeclared.has(key)) ? diff.sizeBefore : diff.desired.size,
  };
}

/** OCM's agent spares an object only by an orphaning rule that it has already applied. */
function hasUnconfirmedOrphans({ hasAgent, unready, manifests }: Work): boolean {
  return hasAgent && !unready && [...manifests.values()].some(({ isOrphaned, isImplied }) => isOrphaned && !isImplied);
}

function explain(error: unknown): Problem {
  const lacksNamespace = hasStatus(error, 404) && error.details.kind === "namespaces";
  if (!lacksNamespace) return asProblem(error, "PropagationFailed");
  return new Problem("PropagationFailed", "it has no namespace on the hub; accept it with: fleetsync clusters accept");
}
