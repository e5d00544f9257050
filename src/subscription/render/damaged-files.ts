import { describeRef, type ObjectRef } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { hookOf, withoutSuffix } from "../../apply/hooks/hook.ts";
import { describeOrigin, type Remark } from "../../manifest/manifest.ts";
import type { Rendering } from "./rendering.ts";

/** What was read although it looks like a mistake: content that is no object, a repeated key, a missing name. */
export function suspectsIn({ skipped, warnings }: Rendering): Remark[] {
  return [...warnings.filter(({ origin }) => origin.line !== undefined), ...skipped];
}

/** A file that has lost an object and has something suspect in it was damaged rather than edited, as by a lost `---`. */
export function findDamagedFile(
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
    // Each run of a hook has a suffix of its own.
    if (rendering.named({ ...entry, name: withoutSuffix(entry.name) }).some(hookOf)) continue;
    return new Problem(
      "RenderFailed",
      `${describeOrigin(suspect.origin)}: this file declared ${describeRef(entry)}, and now lacks it and looks damaged ` +
        `(${suspect.message}); restore the object, or put that right to have it deleted`,
    );
  }
  return undefined;
}
