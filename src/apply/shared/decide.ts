import type { InventoryEntry } from "../../api/inventory.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { Holder } from "./holders.ts";
import type { UpdateStrategy } from "./sharing.ts";

export interface SharedSituation {
  readonly digest: string;
  readonly handling: UpdateStrategy;
  readonly holder: Holder;
  readonly entry: InventoryEntry | undefined;
  readonly live: LiveObject | undefined;
}

/** `claim` corrects only the owner reference and our label. */
export type SharedStep = "keep" | "create" | "update" | "repair" | "claim" | "awaitDeletion";

export function holds(live: LiveObject, holder: Holder): boolean {
  return live.shares?.holders.some(({ uid }) => uid === holder.uid) ?? false;
}

export function decideShared({ digest, handling, holder, entry, live }: SharedSituation): SharedStep {
  if (!live) return entry?.digest === digest ? "repair" : "create";
  if (live.deleting) return "awaitDeletion";
  const { shares } = live;
  const isRecorded = entry?.digest === digest && entry.uid === live.uid;
  const isClaimed = holds(live, holder) === handling.held && shares?.isWatched;
  if (handling.mode === "createOnly") return isRecorded && isClaimed ? "keep" : "claim";
  if (!isRecorded) return "update";
  if (!isClaimed) return "claim";
  if (handling.leftToOthers) return "keep";

  const hasDrifted =
    shares.fields[handling.manager] !== entry.fields || (handling.mode === "replace" && shares.hasHandEdits);
  // Holders write under one manager's name, so the values that a departed one left do not show as drift.
  const wasLeft = shares.holders.length < (entry.holders ?? 0);
  return hasDrifted || wasLeft ? "repair" : "keep";
}

/** What to do about an object that a sharing owner no longer wants. */
export function decideParting(
  entry: InventoryEntry,
  live: LiveObject | undefined,
  holder: Holder,
  fate: "release" | "delete",
): "forget" | "release" | "delete" | "await" {
  if (!live || !holds(live, holder)) return "forget";
  const isShared = (live.shares?.holders.length ?? 0) > 1;
  // A copy that someone made carries our reference too. It is let go, or the garbage collector would take it later.
  const isCopy =
    entry.uid !== undefined && entry.uid !== live.uid && Object.keys(live.shares?.fields ?? {}).length === 0;
  if (fate === "release" || isShared || isCopy || live.doNotDelete) return "release";
  return live.deleting ? "await" : "delete";
}
