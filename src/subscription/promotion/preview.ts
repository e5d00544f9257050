import { formatDuration } from "../../api/duration.ts";
import { annotations } from "../../api/keys.ts";
import { fullName } from "../../api/object.ts";
import type { Subscription } from "../../api/subscription.ts";
import { promotionKeys, validPromotionSettings } from "./settings.ts";

/** Copies of a promoted Subscription, for plans of revisions that have yet to reach it. */

/** It follows its source directly. Bad settings stay, so that the plan reports them. */
export function asIfPromoted(subscription: Subscription): Subscription {
  if (typeof validPromotionSettings(subscription) !== "object") return subscription;
  const { metadata } = subscription;
  const others = Object.entries(metadata.annotations ?? {}).filter(([key]) => !promotionKeys.includes(key));
  return { ...subscription, metadata: { ...metadata, annotations: Object.fromEntries(others) } };
}

export function atRevision(subscription: Subscription, revision: string): Subscription {
  const { metadata } = subscription;
  const pinned = { ...metadata.annotations, [annotations.pinnedRevision]: revision };
  return { ...subscription, metadata: { ...metadata, annotations: pinned } };
}

/** What must happen before the plan of `asIfPromoted` does. */
export function promotionNotes(subscription: Subscription): string[] {
  const settings = validPromotionSettings(subscription);
  if (typeof settings !== "object") return [];
  const soak = settings.soak > 0 ? ` for ${formatDuration(settings.soak)}` : "";
  const approval = settings.mode === "manual" ? `, and then: fleetsync promote ${fullName(subscription.metadata)}` : "";
  return [`a new revision comes here only once it has been healthy in ${settings.from}${soak}${approval}`];
}
