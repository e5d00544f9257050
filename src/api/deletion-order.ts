import { z } from "zod";

export const deletionOrder = z
  .object({
    source: z.string().describe("What a user did, for the log."),
    names: z.array(z.string()).describe("A hash of each object and cluster that was listed for approval."),
    scope: z
      .enum(["Revision", "Subscription"])
      .optional()
      .describe("What it covers beyond those: what one revision drops, or all that a deleted Subscription declares."),
  })
  .describe("A user's order to delete guarded objects. Without one, they stay.");

export type DeletionOrder = Readonly<z.infer<typeof deletionOrder>>;
