import { valueAt, withValueAt } from "../../api/field-path.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { groupKind } from "../../api/object.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { Declared } from "./declaration.ts";
import { withoutGenerated } from "./generated-values.ts";
import { rulesFor } from "./kinds.ts";

/** What to do about one declared object that has a single owner. A preview makes the same decision. */

export interface ObservedObject {
  readonly declared: Declared;
  readonly entry: InventoryEntry | undefined;
  readonly live: LiveObject | undefined;
  readonly owner: string;
  readonly drift: "repair" | "report";
  /** A user asked for this sync, which overrides every reason to leave drift alone. */
  readonly requested: boolean;
}

export type ConvergenceStep =
  | "keep"
  | "create"
  | "update"
  | "repair"
  /** It exists without our mark; the policy says whether it may be taken. */
  | "takeOver"
  | "reportChanged"
  | "reportMissing"
  /** A Job that has run and deleted itself. */
  | "leaveFinished"
  | "awaitDeletion";

export function decideConvergence({ declared, entry, live, owner, drift, requested }: ObservedObject): ConvergenceStep {
  const wasApplied = entry?.digest === declared.digest;
  const repairs = drift === "repair" || requested;

  if (!live) {
    const isRelabelled = entry?.essence !== undefined && entry.essence === digestWithoutLabels(declared);
    const staysDeleted = entry?.uid !== undefined && rulesFor(declared.ref).staysDeleted;
    if (!wasApplied && !isRelabelled && !staysDeleted) return "create";
    if (requested) return "repair";
    if (deletesItself(declared)) return "leaveFinished";
    return repairs && !rulesFor(declared.ref).actsOnCreation ? "repair" : "reportMissing";
  }

  const lostItsMark = live.owner === undefined && live.uid === entry?.uid;
  if (live.owner !== owner && !lostItsMark) return "takeOver";
  if (live.deleting) return "awaitDeletion";
  if (!wasApplied) return "update";
  if (live.uid === entry.uid && live.fields === entry.fields && !lostItsMark) return "keep";
  return repairs ? "repair" : "reportChanged";
}

/**
 * A hash of the declaration without its labels, for objects that must not be created twice. Labels are inherited from
 * the Subscription, and editing those must not run a Job again or provision a cluster.
 */
export function digestWithoutLabels(declared: Declared): string | undefined {
  if (!deletesItself(declared) && !rulesFor(declared.ref).actsOnCreation) return undefined;
  return digestOf(withValueAt(withoutGenerated(declared.body), ["metadata", "labels"], undefined));
}

export function deletesItself({ ref, body }: Pick<Declared, "ref" | "body">): boolean {
  return groupKind(ref) === "Job.batch" && valueAt(body, ["spec", "ttlSecondsAfterFinished"]) !== undefined;
}
