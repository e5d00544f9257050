import { describeRef, type ObjectRef } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { hookOf, withoutSuffix } from "../../apply/hooks/hook.ts";
import { describeOrigin, type Remark } from "../../manifest/manifest.ts";
import type { Rendering } from "./rendering.ts";
import { isHookFolder } from "./walk.ts";

/** What was read although it looks like a mistake: content that is no object, a repeated key, a missing name. */
export function suspectsIn({ skipped, warnings }: Rendering): Remark[] {
  return [...warnings.filter(({ origin }) => origin.line !== undefined), ...skipped];
}

/** A folder of Ansible hooks is skipped on purpose. */
export function hasSuspects(rendering: Rendering): boolean {
  return !suspectsIn(rendering).every(isHookFolder);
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
    if (!suspect || declares(rendering, entry)) continue;
    return new Problem(
      "RenderFailed",
      `${describeOrigin(suspect.origin)}: this file declared ${describeRef(entry)}, and now lacks it and looks damaged ` +
        `(${suspect.message}); restore the object, or put that right to have it deleted`,
    );
  }
  return undefined;
}

/** For objects whose files are not known: any suspect file may have declared one. Without `objects`, not even they are. */
export function findPossibleDamage(rendering: Rendering, objects?: readonly ObjectRef[]): Problem | undefined {
  const suspect = suspectsIn(rendering).find((remark) => !isHookFolder(remark));
  const lost = objects?.find((ref) => !declares(rendering, ref));
  if (!suspect || (objects && !lost)) return undefined;
  return new Problem(
    "RenderFailed",
    `${describeOrigin(suspect.origin)}: this file looks damaged (${suspect.message}), and the last good revision cannot ` +
      `be read to tell whether it declared ${lost ? `${describeRef(lost)}, which is gone` : "objects that are gone"}; ` +
      "correct the file, or list it in .kubernetesignore",
  );
}

function declares(rendering: Rendering, ref: ObjectRef): boolean {
  // Each run of a hook has a suffix of its own.
  return rendering.named(ref).length > 0 || rendering.named({ ...ref, name: withoutSuffix(ref.name) }).some(hookOf);
}
