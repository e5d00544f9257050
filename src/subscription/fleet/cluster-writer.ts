import { asProblem, Problem } from "../../api/problem.ts";
import { writeConcurrency } from "../../apply/sync/pass.ts";
import type { Clock } from "../../kube/clock.ts";
import { backoffDelay } from "../../kube/clock.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { earliestAfter } from "../../kube/control-loop.ts";
import { ConnectionError, hasStatus } from "../../kube/errors.ts";
import type { ClusterUpdate, WriteErrors } from "./cluster-state.ts";

interface FailedWrite {
  /** Absent for a conflict, which is not worth reporting. */
  readonly problem: Problem | undefined;
  readonly failures: number;
  readonly retryAt: number;
}

const backoff = { first: 500, longest: 60_000 };

/** Writes for many clusters at once. A cluster whose write fails is retried with backoff, and holds up no other. */
export class ClusterWriter {
  readonly #clock: Clock;
  readonly #failed = new Map<string, FailedWrite>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get errors(): WriteErrors {
    return new Map([...this.#failed].flatMap(([name, { problem }]) => (problem ? [[name, problem]] : [])));
  }

  /**
   * When the first failed write may be retried. That time may have passed, if it came during the reconcile that began at
   * `startedAt`. Also forgets the failures that are too old to matter.
   */
  nextRetry(startedAt: number): number | undefined {
    for (const [name, { retryAt }] of this.#failed)
      if (retryAt + backoff.longest < startedAt) this.#failed.delete(name);
    return earliestAfter(startedAt, ...Array.from(this.#failed.values(), ({ retryAt }) => retryAt));
  }

  /** Takes each cluster one step further. */
  async update(updates: readonly ClusterUpdate[], signal: AbortSignal): Promise<void> {
    const update = (each: ClusterUpdate): Promise<void> =>
      this.#attempt(each.cluster.name, () => each.diff.write(each, signal), signal);
    await forEachConcurrently(updates, writeConcurrency, update, signal);
    signal.throwIfAborted();
  }

  /** Returns the clusters for which `withdraw` succeeded, and returned true. */
  async withdraw(
    clusters: readonly string[],
    withdraw: (cluster: string) => Promise<boolean>,
    signal: AbortSignal,
  ): Promise<string[]> {
    const withdrawn: string[] = [];
    const write = async (cluster: string): Promise<void> => {
      if (await withdraw(cluster)) withdrawn.push(cluster);
    };
    const attempt = (cluster: string): Promise<void> => this.#attempt(cluster, () => write(cluster), signal);
    await forEachConcurrently(clusters, writeConcurrency, attempt, signal);
    return withdrawn;
  }

  async #attempt(cluster: string, write: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const last = this.#failed.get(cluster);
    if (last && this.#clock.now() < last.retryAt) return;
    try {
      await write();
      this.#failed.delete(cluster);
    } catch (error) {
      if (error instanceof ConnectionError || signal.aborted) throw error;
      const failures = (last?.failures ?? 0) + 1;
      // The object changed under us, most likely by its agent's report, and the watch is about to say so.
      const problem = hasStatus(error, 409) && failures < 5 ? undefined : explain(error);
      const retryAt = this.#clock.now() + (problem ? backoffDelay(backoff, failures) : 50);
      this.#failed.set(cluster, { problem, failures, retryAt });
    }
  }
}

function explain(error: unknown): Problem {
  const lacksNamespace = hasStatus(error, 404) && error.details.kind === "namespaces";
  if (!lacksNamespace) return asProblem(error, "PropagationFailed");
  return new Problem("PropagationFailed", "it has no namespace on the hub; accept it with: fleetsync clusters accept");
}
