import { parseDuration } from "../../api/duration.ts";
import { annotations } from "../../api/keys.ts";
import { Problem } from "../../api/problem.ts";
import { type PromotionStatus, upstreamOf } from "../../api/promotion.ts";
import type { Subscription } from "../../api/subscription.ts";
import { annotation, invalidAnnotation } from "../settings.ts";

export interface PromotionSettings {
  /** The upstream Subscription, as `namespace/name`. */
  readonly from: string;
  /** Milliseconds for which a revision must have been healthy there. */
  readonly soak: number;
  readonly mode: PromotionStatus["mode"];
}

export const promotionKeys: readonly string[] = [
  annotations.promoteFrom,
  annotations.promoteAfter,
  annotations.promotion,
];

/** Undefined without promotion. A misspelt or empty setting is an error, or production would follow the branch. */
export function promotionSettingsOf(subscription: Subscription): PromotionSettings | undefined {
  const stated = Object.keys(subscription.metadata.annotations ?? {}).filter(
    (key) => /^fleetsync\.io\/promot/.test(key) && key !== annotations.promotedRevision,
  );
  if (stated.length === 0) return undefined;
  const unknown = stated.find((key) => !promotionKeys.includes(key));
  if (unknown)
    throw new Problem("InvalidSubscription", `the annotation ${unknown} is not one of ${promotionKeys.join(", ")}`);
  if (!stated.includes(annotations.promoteFrom))
    throw invalidAnnotation(stated[0] as string, `left off, unless ${annotations.promoteFrom} is set`);

  const read = (key: string, fallback: string): string =>
    stated.includes(key) ? (annotation(subscription, key) ?? "") : fallback;
  const from = upstreamOf(subscription);
  if (!from || !/^([a-z0-9-]+\/)?[a-z0-9.-]+$/.test(read(annotations.promoteFrom, "")))
    throw invalidAnnotation(annotations.promoteFrom, "one Subscription, as NAMESPACE/NAME or NAME");
  const soak = parseDuration(read(annotations.promoteAfter, "0s"));
  if (soak === undefined) throw invalidAnnotation(annotations.promoteAfter, "a duration such as 90s or 1h30m");
  const mode = read(annotations.promotion, "automatic").toLowerCase();
  if (mode !== "automatic" && mode !== "manual") throw invalidAnnotation(annotations.promotion, "automatic or manual");
  return { from, soak, mode };
}

/** For those who leave it to the tracker to report bad settings. */
export function validPromotionSettings(subscription: Subscription): PromotionSettings | "invalid" | undefined {
  try {
    return promotionSettingsOf(subscription);
  } catch {
    return "invalid";
  }
}
