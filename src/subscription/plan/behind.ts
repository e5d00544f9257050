import { shortRevision } from "../../api/text.ts";
import type { Clone } from "./clone.ts";
import { hasChanges, type Plan } from "./plan.ts";

/** A plan compares two trees and merges nothing, so commits that the proposal lacks read as part of the change. */

const effect = "show here as deleted or undone, which a merge would not do";

/** `isUpToDate` says whether `proposal` has `target` in its history, and is undefined if that is not known. */
export function behindNotes(isUpToDate: boolean | undefined, proposal: string, target: string): string[] {
  if (isUpToDate) return [];
  if (isUpToDate === false)
    return [`${proposal} is behind ${target}, whose newer changes ${effect}; merge or rebase, and plan again`];
  const doubt = `${proposal} has too shallow or too long a history to tell whether it is behind ${target}`;
  return [`${doubt}; if it is, the newer changes ${effect}`];
}

/** For a plan of working files: says so if they lack the commit that the clusters have. */
export async function withBehindNote(plan: Plan, clone: Clone): Promise<Plan> {
  if (!plan.from || !hasChanges(plan) || (await clone.contains("HEAD", plan.from)) !== false) return plan;
  return { ...plan, notes: [...behindNotes(false, "the working copy", shortRevision(plan.from)), ...plan.notes] };
}
