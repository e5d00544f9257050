import { z } from "zod";
import { ageColumn, defineKind, type ObjectOf } from "../kind.ts";
import { conditions, labelSelector, objectReference } from "../schema.ts";
import { int32 } from "./fragments.ts";

export const placementRules = defineKind({
  group: "apps.open-cluster-management.io",
  version: "v1",
  kind: "PlacementRule",
  plural: "placementrules",
  namespaced: true,
  statusSubresource: true,
  columns: [ageColumn, { name: "Replicas", type: "integer", jsonPath: ".spec.clusterReplicas" }],
  schema: z
    .object({
      spec: z
        .object({
          clusters: z.array(z.object({ name: z.string() })).describe("Clusters by name. Beats clusterSelector."),
          clusterSelector: labelSelector,
          clusterConditions: z
            .array(z.object({ type: z.string(), status: z.string() }).partial())
            .describe("A cluster that reports one of these conditions with another status is left out."),
          clusterReplicas: int32.min(0).describe("How many clusters to select. Absent means all that match."),
          resourceHint: z
            .object({ type: z.string().describe("cpu or memory."), order: z.string().describe("desc or asc.") })
            .partial()
            .describe("Prefer clusters by what they can allocate."),
          schedulerName: z.string().describe("Any name but default or mcm leaves status.decisions to that scheduler."),
          policies: z.array(objectReference).describe("Accepted and ignored."),
        })
        .partial(),
      status: z
        .object({
          decisions: z.array(z.object({ clusterName: z.string(), clusterNamespace: z.string() }).partial()),
          conditions,
        })
        .partial()
        .optional(),
    })
    .describe("The forerunner of Placement: selects clusters by name, label and condition."),
});

export type PlacementRule = ObjectOf<typeof placementRules>;
