import { describeRef } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import type { Inventory } from "../apply/inventory.ts";
import { describeOrigin, type Remark } from "../manifest/manifest.ts";
import type { Rendering } from "./render/rendering.ts";

/** What was read although it looks like a slip: content that is no object, a repeated key, a missing name. */
export function suspectsIn({ skipped, warnings }: Rendering): Remark[] {
  return [...warnings.filter(({ origin }) => origin.line !== undefined), ...skipped];
}

/** A file that has lost an object and has something suspect in it was damaged rather than edited, as by a lost `---`. */
export function findWreckage(rendering: Rendering, inventory: Pick<Inventory, "entries">): Problem | undefined {
  const suspects = new Map(
    suspectsIn(rendering)
      .reverse()
      .map((remark) => [remark.origin.file, remark]),
  );
  if (suspects.size === 0) return undefined;
  for (const [, entry] of inventory.entries()) {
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
