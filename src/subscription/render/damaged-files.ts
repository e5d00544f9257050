import { describeRef, type ObjectRef, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import { describeOrigin, type Remark } from "../../manifest/manifest.ts";
import type { Surveyor } from "../fleet/observe.ts";
import type { Member } from "../runtime.ts";
import type { RenderedRevision } from "../source/tracker.ts";
import type { Rendering } from "./rendering.ts";
import { isHookFolder } from "./walk.ts";

/** What was read although it looks like a slip: content that is no object, a repeated key, a missing name. */
export function suspectsIn({ skipped, warnings }: Rendering): Remark[] {
  return [...warnings.filter(({ origin }) => origin.line !== undefined), ...skipped];
}

/** A file that has lost an object and has something suspect in it was damaged rather than edited, as by a lost `---`. */
export function findWreckage(
  rendering: Rendering,
  declared: Iterable<ObjectRef & { file?: string }>,
): Problem | undefined {
  const suspects = new Map(
    suspectsIn(rendering)
      .reverse()
      .map((remark) => [remark.origin.file, remark]),
  );
  if (suspects.size === 0) return undefined;
  for (const entry of declared) {
    const suspect = entry.file !== undefined && suspects.get(entry.file);
    if (!suspect || rendering.named(entry).length > 0) continue;
    return new Problem(
      "RenderFailed",
      `${describeOrigin(suspect.origin)}: this file declared ${describeRef(entry)}, and now lacks it and looks damaged ` +
        `(${suspect.message}); restore the object, or put that right to have it deleted`,
    );
  }
  return undefined;
}

/** Why a candidate that rendered must still not be applied. `surveyor` is for a Subscription to managed clusters. */
export async function findDamage(
  member: Member,
  candidate: RenderedRevision,
  inventory: Inventory,
  surveyor: Surveyor | undefined,
): Promise<Problem | undefined> {
  try {
    await surveyor?.hooksOf(candidate);
  } catch (error) {
    if (error instanceof Problem && error.reason !== "FetchFailed") return error;
    throw error;
  }
  const { rendering } = candidate;
  if (suspectsIn(rendering).every(isHookFolder)) return undefined;
  if (!surveyor)
    return findWreckage(
      rendering,
      Array.from(inventory.entries(), ([, entry]) => entry),
    );
  // Works do not say which file declared an object, but the revision before does.
  const { source } = inventory.checkpoint;
  const before = member.enforced ?? (source ? await member.tracker.restore(source) : undefined);
  const declared = before?.rendering.manifests.map(({ object, origin }) => ({ ...refOf(object), file: origin.file }));
  return findWreckage(rendering, declared ?? []);
}
