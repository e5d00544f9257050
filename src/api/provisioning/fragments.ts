import { z } from "zod";
import { time } from "../schema.ts";

/** Looser than Kubernetes' own conditions: Hive and NodePools may leave out the reason and the message. */
export const looseConditions = z.array(
  z.looseObject({
    type: z.string(),
    status: z.string(),
    reason: z.string().optional(),
    message: z.string().optional(),
    observedGeneration: z.int().optional(),
    lastTransitionTime: time.optional(),
  }),
);
