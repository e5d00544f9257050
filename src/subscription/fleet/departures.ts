import { count } from "../../api/text.ts";

/** Labels are changed one cluster at a time, so a departure waits this long for others to follow. */
export const settleTime = 3000;
/** Clusters that left within this time count as leaving together. */
const memory = 60_000;

export interface Verdict {
  /** These lose their works now. */
  readonly due: readonly string[];
  /** Why none may without approval. */
  readonly hold?: string;
  /** They would have been held, and were approved. */
  readonly isReleased?: boolean;
  readonly wakeAt?: number;
}

/** `served` is how many clusters had works before these began to leave. */
export function reasonToHoldClusters(lost: number, served: number): string | undefined {
  const total = Math.max(lost, served);
  if (lost * 2 <= total) return undefined;
  return lost === total ? "that is every cluster" : `${lost} of ${count(total, "cluster")} is more than half`;
}

/** Decides when deselected clusters lose their objects. A restart only makes it wait again. */
export class Departures {
  readonly #left = new Map<string, number>();
  #leaving = "";
  #changedAt = 0;

  /** No cluster is leaving, or has left lately. */
  get isCalm(): boolean {
    return this.#leaving === "" && this.#left.size === 0;
  }

  judge(leaving: readonly string[], wanted: ReadonlySet<string>, served: number, now: number): Verdict {
    for (const [name, at] of this.#left) if (wanted.has(name) || now >= at + memory) this.#left.delete(name);
    if (leaving.join() !== this.#leaving) this.#changedAt = now;
    this.#leaving = leaving.join();
    if (leaving.length === 0) return { due: [], wakeAt: this.#left.size > 0 ? now + memory : undefined };
    const hold = reasonToHoldClusters(new Set([...leaving, ...this.#left.keys()]).size, served);
    if (hold) {
      // Once held, the passing of time must not shrink the count.
      for (const name of this.#left.keys()) this.#left.set(name, now);
      return { due: [], hold, wakeAt: this.#left.size > 0 ? now + memory / 2 : undefined };
    }
    const dueAt = this.#changedAt + settleTime;
    return now < dueAt ? { due: [], wakeAt: dueAt } : { due: leaving };
  }

  record(cluster: string, now: number): void {
    this.#left.set(cluster, now);
  }
}
