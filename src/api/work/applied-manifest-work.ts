import { z } from "zod";
import { defineKind, type ObjectOf } from "../kind.ts";
import { time } from "../schema.ts";

const appliedResource = z.object({
  group: z.string().optional(),
  version: z.string(),
  resource: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  uid: z.string().optional(),
});

export const appliedManifestWorks = defineKind({
  group: "work.open-cluster-management.io",
  version: "v1",
  kind: "AppliedManifestWork",
  plural: "appliedmanifestworks",
  namespaced: false,
  statusSubresource: true,
  schema: z
    .object({
      spec: z.object({ hubHash: z.string(), agentID: z.string().optional(), manifestWorkName: z.string() }).optional(),
      status: z
        .object({ appliedResources: z.array(appliedResource), evictionStartTime: time })
        .partial()
        .optional(),
    })
    .describe("The record, on a managed cluster, of what one ManifestWork has applied. It owns those objects."),
});

export type AppliedManifestWork = ObjectOf<typeof appliedManifestWorks>;
export type AppliedResource = z.infer<typeof appliedResource>;
