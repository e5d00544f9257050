import { z } from "zod";
import { imageSetKind } from "./image-set-keys.ts";
import { defineKind, type ObjectOf } from "./kind.ts";

export const clusterImageSets = defineKind({
  ...imageSetKind,
  version: "v1",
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
