import type { FleetRecord } from "../../api/inventory.ts";
import { count } from "../../api/text.ts";

/** Labels are changed one cluster at a time, so a departure waits this long for others to follow. */
export const settleTime = 3000;
/** Clusters that leave within this time of one another count as leaving together. */
const memory = 60_000;

type Tally = Pick<FleetRecord, "served" | "departed">;

/** Why the leaving clusters may not lose their objects without approval. */
export function reasonToHoldClusters(leaving: readonly string[], { served = 0, departed }: Tally): string | undefined {
  const lost = leaving.length > 0 ? new Set([...leaving, ...(departed?.clusters ?? [])]).size : 0;
  const total = Math.max(lost, served);
  if (lost * 2 <= total) return undefined;
  return lost === total ? "that is every cluster" : `${lost} of ${count(total, "cluster")} is more than half`;
}

/** `staying` are the clusters that have works and are wanted. While any is leaving, time forgets nothing. */
export function recount(
  { served, departed }: Tally,
  leaving: readonly string[],
  staying: ReadonlySet<string>,
  now: number,
): Tally {
  const clusters = departed?.clusters.filter((name) => !staying.has(name)) ?? [];
  const isRemembered = departed && clusters.length > 0 && (leaving.length > 0 || now < forgottenAt(departed));
  if (isRemembered) return { served, departed: { ...departed, clusters } };
  return { served: leaving.length > 0 ? served : staying.size, departed: undefined };
}

export function withDeparted({ departed }: Tally, gone: readonly string[], now: number): Tally {
  return { departed: { clusters: [...new Set([...(departed?.clusters ?? []), ...gone])], at: now } };
}

export function forgottenAt({ at }: NonNullable<Tally["departed"]>): number {
  return at + memory;
}

/** Knows since when the same clusters have been leaving. A restart only makes them wait again. */
export class Settling {
  #leaving = "";
  #since = 0;

  dueAt(leaving: readonly string[], now: number): number {
    if (leaving.join() !== this.#leaving) this.#since = now;
    this.#leaving = leaving.join();
    return this.#since + settleTime;
  }
}
