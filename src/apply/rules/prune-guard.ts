import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import { count } from "../../api/text.ts";
import { rulesFor } from "./kinds.ts";

/** Which deletions wait for approval. `kinds.ts` says which kinds are guarded. */

export type PruneLimit = { readonly objects: number } | { readonly percent: number };

export interface Deletion {
  readonly refs: readonly ObjectRef[];
  /** How many objects there were before this revision. What the revision adds must not dilute what it removes. */
  readonly sizeBefore: number;
  readonly declared: number;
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
  { refs, sizeBefore, declared }: Deletion,
  limit: PruneLimit | undefined,
): string | undefined {
  if (refs.length === 0) return undefined;
  const guarded = refs.find((ref) => rulesFor(ref).guarded);
  if (guarded) return `${describeRef(guarded)} is of a guarded kind`;

  const size = Math.max(sizeBefore, refs.length);
  const share = `${refs.length} of ${count(size, "object")}`;
  if (limit) {
    const isOver = "objects" in limit ? refs.length > limit.objects : refs.length * 100 > limit.percent * size;
    const stated = "objects" in limit ? limit.objects : `${limit.percent}%`;
    return isOver ? `${share} is over the prune limit of ${stated}` : undefined;
  }
  if (declared === 0 || refs.length === size) return "that is everything";
  return refs.length > alwaysFewEnough && refs.length * 2 > size ? `${share} is more than half` : undefined;
}

/** Why `leaving` clusters, of `served` in all, may not lose their objects without approval. */
export function reasonToHoldClusters(leaving: number, served: number): string | undefined {
  const total = Math.max(leaving, served);
  if (leaving * 2 <= total) return undefined;
  return leaving === total ? "that is every cluster" : `${leaving} of ${count(total, "cluster")} is more than half`;
}
