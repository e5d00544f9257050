import { valueAt, withValueAt } from "../../api/field-path.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { groupKind } from "../../api/object.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { Declared } from "./declaration.ts";
import { withoutGenerated } from "./generated-values.ts";
import { actsOnCreation } from "./kinds.ts";
import { isSubscriptionMark } from "./ownership.ts";

/** The pure decisions about a single object. A preview makes the same ones. */

export interface Situation {
  readonly declared: Declared;
  readonly entry: InventoryEntry | undefined;
  readonly live: LiveObject | undefined;
  readonly owner: string;
  readonly drift: "repair" | "report";
  /** A user asked for this sync, which overrides every reason to leave drift alone. */
  readonly requested: boolean;
}

export type Step =
  | "keep"
  | "create"
  | "update"
  | "repair"
  /** It exists without our mark; the policy says whether it may be taken. */
  | "take"
  | "reportChanged"
  | "reportMissing"
  /** A Job that has run and deleted itself. */
  | "leaveFinished"
  | "awaitDeletion";

export function decide({ declared, entry, live, owner, drift, requested }: Situation): Step {
  const wasApplied = entry?.digest === declared.digest;
  const repairs = drift === "repair" || requested;

  if (!live) {
    const isRelabelled = entry?.essence !== undefined && entry.essence === essenceOf(declared);
    if (!wasApplied && !isRelabelled) return "create";
    if (requested) return "repair";
    if (deletesItself(declared)) return "leaveFinished";
    return repairs && !actsOnCreation(declared.ref) ? "repair" : "reportMissing";
  }

  const lostItsMark = live.owner === undefined && live.uid === entry?.uid;
  if (live.owner !== owner && !lostItsMark) return "take";
  if (live.deleting) return "awaitDeletion";
  if (!wasApplied) return "update";
  if (live.uid === entry.uid && live.fields === entry.fields && !lostItsMark) return "keep";
  return repairs ? "repair" : "reportChanged";
}

/** Labels are inherited from the Subscription, and editing those must not run a Job again or provision a cluster. */
export function essenceOf(declared: Declared): string | undefined {
  if (!deletesItself(declared) && !actsOnCreation(declared.ref)) return undefined;
  return digestOf(withValueAt(withoutGenerated(declared.body), ["metadata", "labels"], undefined));
}

export function deletesItself({ ref, body }: Declared): boolean {
  return groupKind(ref) === "Job.batch" && valueAt(body, ["spec", "ttlSecondsAfterFinished"]) !== undefined;
}

/** What to do about an object that is in the inventory and no longer declared. */
export function decideRemoval(
  entry: InventoryEntry,
  live: LiveObject | undefined,
  owner: string,
): "forget" | "spare" | "delete" {
  if (!live || live.deleting || live.owner !== owner) return "forget";
  // A different UID is still ours if we made it and stopped before recording that; a copy of our mark is not enough.
  if (live.uid !== entry.uid && !live.appliedByUs) return "forget";
  return live.doNotDelete || (live.inTopology && isSubscriptionMark(owner)) ? "spare" : "delete";
}
