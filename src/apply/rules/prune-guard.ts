import { describeRef } from "../../api/object.ts";
import { count } from "../../api/text.ts";
import type { Deletion } from "./deletion-order.ts";
import { isGuarded } from "./deletion-order.ts";
import { rulesFor } from "./kinds.ts";

/** Which deletions wait for approval. `kinds.ts` says which kinds are guarded. */

export type PruneLimit = { readonly objects: number } | { readonly percent: number };

/** With `holdAll`, every deletion waits, for that reason. */
export type GuardLimit = PruneLimit | { readonly holdAll: string };

/** What the size of a deletion is measured against. */
export interface PruneGuard {
  /** How many objects there were before this revision. What the revision adds must not dilute what it removes. */
  readonly sizeBefore: number;
  readonly declared: number;
  readonly limit: GuardLimit | undefined;
}

const alwaysFewEnough = 10;

export function parsePruneLimit(text: string): PruneLimit | undefined {
  const [, digits, percent] = /^(\d{1,9})\s*(%?)$/.exec(text.trim()) ?? [];
  if (digits === undefined) return undefined;
  if (!percent) return { objects: Number(digits) };
  return Number(digits) <= 100 ? { percent: Number(digits) } : undefined;
}

/** Why a deletion must wait for approval, or undefined if it need not. A limit replaces the two tests of size. */
export function reasonToHold(
  deletions: readonly Deletion[],
  { sizeBefore, declared, limit }: PruneGuard,
): string | undefined {
  if (deletions.length === 0) return undefined;
  if (limit && "holdAll" in limit) return limit.holdAll;
  const guarded = deletions.find(isGuarded);
  if (guarded) return describeGuarded(guarded);

  const size = Math.max(sizeBefore, deletions.length);
  const share = `${deletions.length} of ${count(size, "object")}`;
  if (limit) {
    const isOver =
      "objects" in limit ? deletions.length > limit.objects : deletions.length * 100 > limit.percent * size;
    const stated = "objects" in limit ? limit.objects : `${limit.percent}%`;
    return isOver ? `${share} is over the prune limit of ${stated}` : undefined;
  }
  if (declared === 0 || deletions.length === size) return "that is everything";
  return deletions.length > alwaysFewEnough && deletions.length * 2 > size ? `${share} is more than half` : undefined;
}

export function describeGuarded({ ref }: Deletion): string {
  return `${describeRef(ref)} is ${rulesFor(ref).guarded ? "of a guarded kind" : "guarded"}`;
}

/** Why `leaving` clusters, of `served` in all, may not lose their objects without approval. */
export function reasonToHoldClusters(leaving: number, served: number): string | undefined {
  const total = Math.max(leaving, served);
  if (leaving * 2 <= total) return undefined;
  return leaving === total ? "that is every cluster" : `${leaving} of ${count(total, "cluster")} is more than half`;
}
