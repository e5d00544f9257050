import { z } from "zod";

const word = z.string().max(300);
const message = z.string().max(600);
export const mostListed = 200;

/** What the agent reports of an OpenShift cluster, in its ClusterInfo. */
export const openShiftFacts = z
  .object({
    clusterID: word.optional(),
    version: word.optional().describe("The newest version that was rolled out in full."),
    verified: z.boolean().optional(),
    updatingTo: word.optional().describe("The version that is being rolled out."),
    channel: word.optional(),
    upstream: word.optional(),
    channels: z.array(word).max(mostListed).optional().describe("The channels that hold the cluster's release."),
    isStale: z.boolean().optional().describe("The offers may predate the last edit of the ClusterVersion."),
    architecture: word.optional().describe("As release tags spell it, such as x86_64 or multi."),
    availableUpdates: z.array(word).max(mostListed).describe("The recommended versions, newest first."),
    conditionalUpdates: z.array(word).max(mostListed).optional().describe("Offered, but not recommended."),
    notUpgradeable: z.object({ reason: word, message }).optional().describe("Present while Upgradeable is False."),
    failing: message.optional().describe("Present while Failing is True."),
    adminGates: z.array(word).max(mostListed).describe("The gates that nobody has acknowledged."),
    workerPools: z
      .array(
        z.object({
          name: word,
          pausedBy: z.enum(["upgrade", "other"]).optional(),
          isUpdated: z.boolean(),
        }),
      )
      .max(mostListed)
      .optional(),
  })
  .describe("Absent on a cluster that has no ClusterVersion.");

export type OpenShiftFacts = z.infer<typeof openShiftFacts>;
