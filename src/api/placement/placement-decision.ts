import { z } from "zod";
import { defineKind, type ObjectOf } from "../kind.ts";
import { clusterGroup, int64 } from "./fragments.ts";

export const placementDecisions = defineKind({
  group: clusterGroup,
  version: "v1beta1",
  kind: "PlacementDecision",
  plural: "placementdecisions",
  namespaced: true,
  statusSubresource: true,
  schema: z
    .object({
      status: z
        .object({
          decisions: z.array(z.object({ clusterName: z.string(), reason: z.string(), score: int64.optional() })),
        })
        .optional(),
    })
    .describe("One page of the clusters that a Placement or PlacementRule selected."),
});

export type PlacementDecision = ObjectOf<typeof placementDecisions>;

export const decisionLabels = {
  placement: `${clusterGroup}/placement`,
  placementRule: `${clusterGroup}/placementrule`,
  groupIndex: `${clusterGroup}/decision-group-index`,
  groupName: `${clusterGroup}/decision-group-name`,
} as const;

export function clustersOn(decision: PlacementDecision): string[] {
  return decision.status?.decisions?.map(({ clusterName }) => clusterName) ?? [];
}

/** A cluster that is moving between two decisions is briefly on both, so read them as a set. */
export function decidedClusters(decisions: Iterable<PlacementDecision>): Set<string> {
  return new Set([...decisions].flatMap(clustersOn));
}
