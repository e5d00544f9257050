import { z } from "zod";
import { defineKind, listKeyedBy, type ObjectOf } from "../kind.ts";
import { conditions, time } from "../schema.ts";
import { clusterGroup, int32 } from "./fragments.ts";

export const addOnPlacementScores = defineKind({
  group: clusterGroup,
  version: "v1alpha1",
  kind: "AddOnPlacementScore",
  plural: "addonplacementscores",
  namespaced: true,
  statusSubresource: true,
  schema: z
    .object({
      status: z
        .object({
          conditions,
          scores: listKeyedBy(z.object({ name: z.string(), value: int32.min(-100).max(100) }), "name"),
          validUntil: time.describe("From then on the scores count as 0. Absent means never."),
        })
        .partial()
        .optional(),
    })
    .describe("Scores for the cluster whose namespace this is in, which AddOn prioritizers read."),
});

export type AddOnPlacementScore = ObjectOf<typeof addOnPlacementScores>;
