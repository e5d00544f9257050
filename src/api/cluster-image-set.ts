import { z } from "zod";
import { defineKind, type ObjectOf } from "./kind.ts";

export const clusterImageSets = defineKind({
  group: "hive.openshift.io",
  version: "v1",
  kind: "ClusterImageSet",
  plural: "clusterimagesets",
  shortNames: ["imgset"],
  namespaced: false,
  statusSubresource: true,
  columns: [{ name: "Release", type: "string", jsonPath: ".spec.releaseImage" }],
  schema: z
    .object({
      spec: z.object({ releaseImage: z.string().describe("The release's image, by tag or digest.") }).optional(),
      status: z.object({}).optional(),
    })
    .describe("An OpenShift release that clusters can be installed with."),
});

export type ClusterImageSet = ObjectOf<typeof clusterImageSets>;

export const imageSetLabels = {
  channel: "channel",
  visible: "visible",
  /** The release's tag, on sets whose image is named by digest. */
  releaseTag: "releaseTag",
  /** Why fleetsync has hidden a set that its Subscription declared. */
  hidden: "fleetsync.io/hidden",
} as const;
