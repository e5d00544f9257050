import { describeRef, type ObjectRef, refKey } from "../../../api/object.ts";
import { count, firstFew } from "../../../api/text.ts";
import type { PruneResult } from "../../../apply/result.ts";
import { inDeletionOrder } from "../../../apply/rules/removal.ts";
import { describeCascade } from "../../held.ts";
import { identityOf, type PlannedChange } from "../../plan/plan.ts";
import { findPrerequisite, type ObjectStep } from "./prerequisites.ts";
import { type DryRunFacts, describeWrite, parameterKindFor, withoutSecrets } from "./writes.ts";

export interface PlannedRemovals {
  readonly changes: readonly PlannedChange[];
  /** The deletions that wait behind one which the server denies. */
  readonly blocked: readonly ObjectRef[];
}

/** What the prune would do after `steps`. `doubts` has what could not be found out about a deletion, by `refKey`. */
export async function planRemovals(
  { deleted, held, kept, failed, candidates = [] }: PruneResult,
  steps: readonly ObjectStep[],
  doubts: ReadonlyMap<string, string>,
  { record, entries, reader }: DryRunFacts,
): Promise<PlannedRemovals> {
  const cascades = new Map(candidates.map((each) => [refKey(each.ref), describeCascade(each)]));
  const as = (action: PlannedChange["action"], ref: ObjectRef, message?: string): PlannedChange => ({
    action,
    object: identityOf(ref),
    message,
  });
  const removal = (action: "delete" | "hold", ref: ObjectRef, unchecked?: string): PlannedChange => {
    const key = refKey(ref);
    const reasons = [doubts.get(key), unchecked ?? record.unread.get(key)].filter(Boolean);
    const change = as(action, ref, action === "hold" ? held?.why : undefined);
    return { ...change, cascade: cascades.get(key), unchecked: reasons.join("; ") || undefined };
  };

  const changes: PlannedChange[] = [];
  const blocked: ObjectRef[] = [];
  const earlier = [...steps];
  for (const batch of inDeletionOrder(deleted, (ref) => entries.get(refKey(ref)) ?? { ...ref, version: "" })) {
    if (changes.some(({ action }) => action === "fail")) {
      blocked.push(...batch);
      continue;
    }
    const answers = batch.map((ref) => ({ ref, wave: 0, ...record.deletions.get(refKey(ref)) }));
    for (const answer of answers) if (!answer.denial) earlier.push(answer);
    for (const { ref, before, denial, unchecked } of answers) {
      if (!denial) {
        changes.push(removal("delete", ref, unchecked));
        continue;
      }
      const message = withoutSecrets(denial, { ref, before });
      const parameterKind = await parameterKindFor(message, reader);
      const needed = findPrerequisite({ ref, wave: Infinity, message, parameterKind }, earlier);
      const doubt = needed && `${describeRef(needed.ref)} goes first, and without that the server says: ${message}`;
      changes.push(doubt ? removal("delete", ref, doubt) : as("fail", ref, `cannot delete it: ${message}`));
    }
  }
  const others = [
    ...(held?.deletions ?? []).map(({ ref }) => removal("hold", ref)),
    ...kept.map(({ ref, why }) => {
      const write = record.writes.get(refKey(ref));
      if (!write?.before) return as("keep", ref, why);
      return { ...as("change", ref, why), ...describeWrite(write, record), unchecked: write.unchecked };
    }),
    ...failed.map(({ ref, message }) => as("fail", ref, message)),
  ];
  return { changes: [...changes, ...others], blocked };
}

/** A failure keeps these from happening now, but they follow as soon as it is put right. */
export function postponedNote(refs: readonly ObjectRef[]): string[] {
  if (refs.length === 0) return [];
  const names = firstFew(refs.map(describeRef), 10, ", ");
  return [`${count(refs.length, "deletion")} would follow once nothing fails or waits: ${names}`];
}
