import { groupBy } from "../../api/collections.ts";
import { describeRef, type ObjectRef, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { hookOf, withoutSuffix } from "../../apply/hooks/hook.ts";
import { notAnObject } from "../../manifest/load.ts";
import { describeOrigin, type Remark } from "../../manifest/manifest.ts";
import type { Rendering } from "./rendering.ts";

/** What was read although it looks like a mistake: content that is no object, a repeated key, a missing name. */
export function suspectsIn({ skipped, warnings }: Pick<Rendering, "skipped" | "warnings">): Remark[] {
  return [...warnings.filter(({ origin }) => origin.line !== undefined), ...skipped];
}

/** The suspects' files, less those that are skipped on purpose, such as other clusters' patches. */
export function malformedFilesIn(rendering: Rendering): string[] {
  const skipped = rendering.skipped.filter(({ message }) => message === notAnObject);
  return suspectsIn({ ...rendering, skipped }).map(({ origin }) => origin.file);
}

/** A file that has lost an object and has something suspect in it was damaged rather than edited, as by a lost `---`. */
export function findDamagedFile(
  rendering: Rendering,
  declared: readonly (ObjectRef & { file?: string })[],
): Problem | undefined {
  const suspects = new Map(
    suspectsIn(rendering)
      .reverse()
      .map((remark) => [remark.origin.file, remark]),
  );
  if (suspects.size === 0) return undefined;
  const byName = groupBy(declared, ({ name }) => name);
  for (const entry of declared) {
    const suspect = entry.file !== undefined && suspects.get(entry.file);
    if (!suspect || !isLost(entry, byName.get(entry.name) ?? [], rendering)) continue;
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

/** A stated namespace need not be the one that an object gets, so objects of one kind and name are also counted. */
function isLost(entry: ObjectRef, sameName: readonly ObjectRef[], rendering: Rendering): boolean {
  const namespacesOf = (refs: readonly ObjectRef[]): Set<string> => new Set(refs.map(({ namespace }) => namespace));
  const before = namespacesOf(sameName.filter(({ group, kind }) => group === entry.group && kind === entry.kind));
  const now = namespacesOf(rendering.named(entry).map(({ object }) => refOf(object)));
  return now.size < before.size && !now.has(entry.namespace);
}
