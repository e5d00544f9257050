import type { InventoryEntry } from "../../api/inventory.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { Holder } from "../shared/holders.ts";
import type { UpdateStrategy } from "../shared/sharing.ts";

/** What to do about one declared object that several ManifestWorks may hold. */

export interface ObservedSharedObject {
  readonly digest: string;
  /** The ownership mark in the declaration, if it is a Subscription's. */
  readonly mark: string | undefined;
  readonly strategy: UpdateStrategy;
  readonly holder: Holder;
  readonly entry: InventoryEntry | undefined;
  readonly live: LiveObject | undefined;
}

/** `claim` corrects only the owner reference and our label. */
export type SharedStep = "keep" | "create" | "update" | "repair" | "claim" | "leaveFinished" | "awaitDeletion";

export function isHeldBy(live: LiveObject, holder: Holder): boolean {
  return live.shared?.holders.some(({ uid }) => uid === holder.uid) ?? false;
}

export function decideSharedConvergence({
  digest,
  mark,
  strategy,
  holder,
  entry,
  live,
}: ObservedSharedObject): SharedStep {
  if (!live && entry?.digest !== digest) return "create";
  if (!live) return strategy.runsOnce ? "leaveFinished" : "repair";
  if (live.deleting) return "awaitDeletion";
  const { shared } = live;
  const isRecorded = entry?.digest === digest && entry.uid === live.uid;
  // Another Subscription has taken it over, and this one is about to let go.
  if (isRecorded && mark && live.hasSoleOwner && live.owner !== mark) return "keep";
  const isClaimed = isHeldBy(live, holder) === strategy.held && shared?.isWatched;
  if (strategy.mode === "createOnly") return isRecorded && isClaimed ? "keep" : "claim";
  if (!isRecorded) return "update";
  if (!isClaimed) return "claim";
  if (strategy.leftToOthers) return "keep";

  const hasDrifted =
    shared.fields[strategy.manager] !== entry.fields || (strategy.mode === "replace" && shared.hasHandEdits);
  // Holders write under one manager's name, so the values that a departed one left do not show as drift.
  const lostAHolder = shared.holders.length < (entry.holders ?? 0);
  // Subscriptions that share a Namespace pass different labels on to it. If each repaired it, they would take turns.
  const bearsOthersMark = mark !== undefined && live.owner !== undefined && live.owner !== mark;
  if (live.namespaceSettings && bearsOthersMark && shared.holders.length > 1 && !lostAHolder) return "keep";
  return hasDrifted || lostAHolder ? "repair" : "keep";
}
