import { z } from "zod";

/**
 * An agent deletes whatever leaves a work, and a restore of the hub takes objects out of works. So each version of a
 * Subscription's work names the versions before it, and our agent deletes only for one that follows what it has applied.
 */
export const workVersion = z.object({
  /** When the hub wrote it. */
  at: z.number(),
  /** The same of the last few versions, oldest first. Absent if an earlier release wrote it. */
  earlier: z.array(z.number()).optional(),
});

export type WorkVersion = z.infer<typeof workVersion>;

const versionsNamed = 20;

/** What the next version of a work is to name. */
export function versionsUpTo(current: WorkVersion | undefined): number[] {
  return current ? [...(current.earlier ?? []), current.at].slice(-versionsNamed) : [];
}

/** `older` has since been replaced. `diverged` was written by a hub that does not know of the applied version. */
export type VersionOrder = "follows" | "older" | "diverged";

export function orderOf(offered: WorkVersion | undefined, applied: WorkVersion | undefined): VersionOrder {
  if (!offered || !applied || offered.at === applied.at) return "follows";
  // An earlier release would not write the work again when told that it is old.
  if (!offered.earlier) return offered.at > applied.at ? "follows" : "diverged";
  if (precedes(applied, offered)) return "follows";
  return precedes(offered, applied) ? "older" : "diverged";
}

function precedes({ at }: WorkVersion, { earlier = [] }: WorkVersion): boolean {
  return earlier.includes(at) || (earlier.length === versionsNamed && at < Math.min(...earlier));
}
