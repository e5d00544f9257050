import { describeRef } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import type { Inventory } from "../apply/inventory.ts";
import { describeOrigin } from "../manifest/manifest.ts";
import type { Rendering } from "./render/rendering.ts";

/** A file that declared an object, and now holds something unrecognisable in its place, was damaged rather than edited. */
export function findWreckage(rendering: Rendering, inventory: Pick<Inventory, "entries">): Problem | undefined {
  if (rendering.skipped.length === 0) return undefined;
  const skipped = new Map(rendering.skipped.map(({ origin }) => [origin.file, origin]));
  for (const [, entry] of inventory.entries()) {
    const origin = entry.file !== undefined && skipped.get(entry.file);
    if (!origin || rendering.named(entry).length > 0) continue;
    return new Problem(
      "RenderFailed",
      `${describeOrigin(origin)}: this file declared ${describeRef(entry)} and now holds something that is no ` +
        "Kubernetes object; restore it, or remove that content to delete the object",
    );
  }
  return undefined;
}
