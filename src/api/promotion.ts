import { z } from "zod";
import { annotations } from "./keys.ts";
import { fullName, type KubeObject, parseFullName } from "./object.ts";
import { time } from "./schema.ts";

/** The parts of a Subscription that promotion uses. */

export const promotionStatus = z
  .object({
    from: z.string().describe("The upstream Subscription, as namespace/name."),
    mode: z.enum(["automatic", "manual"]),
    phase: z.enum(["Current", "Waiting", "Soaking", "AwaitingApproval", "Ahead", "Held", "Refused"]),
    revision: z.string().optional().describe("The promoted revision. Absent until there is one."),
    candidate: z.string().optional().describe("The revision that would be promoted next."),
    soakEndsAt: time.optional().describe("When the candidate will have been healthy upstream for long enough."),
    message: z.string(),
  })
  .describe("Present with the annotation promote-from.");

export const healthyRevisions = z
  .array(
    z.object({
      revision: z.string(),
      since: time,
      until: time.describe("Until when that is confirmed. It advances only when a soak ends."),
      content: z.string().optional().describe("A digest of the objects that were healthy."),
      superseded: z.boolean().optional().describe("A revision with other objects has taken its place."),
    }),
  )
  .describe("The last few revisions that stayed healthy on every cluster, newest first. Others promote from these.");

export type PromotionStatus = z.infer<typeof promotionStatus>;
export type HealthyRevision = z.infer<typeof healthyRevisions>[number];

/** The Subscription that this one is promoted from, as `namespace/name`. */
export function upstreamOf({ metadata }: Pick<KubeObject, "metadata">): string | undefined {
  const name = metadata.annotations?.[annotations.promoteFrom]?.trim();
  return name ? fullName(parseFullName(name, metadata.namespace)) : undefined;
}
