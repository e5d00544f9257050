import { z } from "zod";
import { defaulted, defineKind, intOrString, type ObjectOf } from "../kind.ts";
import { conditions, labelSelector, time } from "../schema.ts";
import { clusterGroup, conditionColumn, int32, int64 } from "./fragments.ts";

const labelKey = z
  .string()
  .max(316)
  .regex(
    /^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$/,
  );

const clusterSelector = z.object({
  labelSelector: labelSelector.optional(),
  claimSelector: z.object({ matchExpressions: labelSelector.shape.matchExpressions }).optional(),
});

const predicate = z.object({
  requiredClusterSelector: clusterSelector
    .extend({
      celSelector: z
        .object({ celExpressions: z.array(z.string()).optional() })
        .optional()
        .describe("A cluster matches if every expression is true. A malformed one makes the placement misconfigured."),
    })
    .optional(),
});

const toleration = z
  .object({
    key: labelKey.describe("Empty, with the operator Exists, matches every taint."),
    operator: defaulted(z.string(), "Equal").describe("Equal or Exists."),
    value: z.string().max(1024),
    effect: z.enum(["NoSelect", "PreferNoSelect", "NoSelectIfNew"]).describe("Absent matches every effect."),
    tolerationSeconds: int64.describe("Counted from the taint's timeAdded. Absent means for ever."),
  })
  .partial();

const prioritizer = z.object({
  scoreCoordinate: z
    .object({
      type: defaulted(z.enum(["BuiltIn", "AddOn"]), "BuiltIn"),
      builtIn: z.string().optional().describe("Steady, Balance, ResourceAllocatableCPU or ResourceAllocatableMemory."),
      addOn: z.object({ resourceName: z.string(), scoreName: z.string() }).optional(),
    })
    .meta({ required: ["type"] }),
  weight: defaulted(int32.min(-10).max(10), 1),
});

const groupStrategy = z.object({
  decisionGroups: z
    .array(
      z.object({
        groupName: z.string().regex(/^[a-zA-Z0-9][-A-Za-z0-9_.]{0,61}[a-zA-Z0-9]$/),
        groupClusterSelector: clusterSelector,
      }),
    )
    .optional()
    .describe("Each claims the selected clusters that it matches and no earlier one did."),
  clustersPerDecisionGroup: defaulted(intOrString("^((100|[1-9][0-9]{0,1})%|[1-9][0-9]*)$"), "100%").describe(
    "A count, or a percentage of all selected clusters.",
  ),
});

const spreadConstraint = z.object({
  topologyKey: labelKey,
  topologyKeyType: z.enum(["Label", "Claim"]),
  maxSkew: defaulted(int32.min(1), 1),
  whenUnsatisfiable: defaulted(z.enum(["DoNotSchedule", "ScheduleAnyway"]), "ScheduleAnyway"),
});

const spec = z
  .object({
    clusterSets: z.array(z.string()).describe("Narrows the sets bound to this namespace. Empty means all of them."),
    numberOfClusters: int32.min(0).describe("How many clusters to select. Absent means all that match."),
    predicates: z.array(predicate).describe("A cluster must match one of these."),
    tolerations: z.array(toleration),
    prioritizerPolicy: z.object({
      mode: defaulted(z.string(), "Additive").describe("Additive starts from Steady and Balance; Exact from nothing."),
      configurations: z.array(prioritizer).optional(),
    }),
    decisionStrategy: z.object({ groupStrategy: groupStrategy.optional() }),
    spreadPolicy: z
      .object({ spreadConstraints: z.array(spreadConstraint).max(8).optional() })
      .describe("Has no effect."),
    sortBy: defaulted(z.enum(["ClusterName", "Score"]), "ClusterName").describe("Has no effect."),
    scoreRateLimit: defaulted(z.string().regex(/^[0-9]+[hms]$/), "1m").describe("Has no effect."),
  })
  .partial();

const decisionGroupStatus = z
  .object({
    decisionGroupIndex: int32,
    decisionGroupName: z.string(),
    decisions: z.array(z.string()),
    clusterCount: defaulted(int32, 0),
  })
  .partial();

export const placements = defineKind({
  group: clusterGroup,
  version: "v1beta1",
  kind: "Placement",
  plural: "placements",
  namespaced: true,
  statusSubresource: true,
  columns: [
    conditionColumn("Succeeded", "PlacementSatisfied"),
    conditionColumn("Reason", "PlacementSatisfied", "reason"),
    { name: "SelectedClusters", type: "integer", jsonPath: ".status.numberOfSelectedClusters" },
  ],
  schema: z
    .object({
      spec,
      status: z
        .object({
          conditions,
          numberOfSelectedClusters: int32,
          decisionGroups: z.array(decisionGroupStatus),
          lastScoreUpdateTime: time,
        })
        .partial()
        .optional(),
    })
    .describe("Selects clusters from the sets bound to its namespace. The result is in its PlacementDecisions."),
});

export type Placement = ObjectOf<typeof placements>;
export type PlacementSpec = Placement["spec"];
export type ClusterSelector = z.infer<typeof clusterSelector>;
export type Toleration = z.infer<typeof toleration>;

export const placementConditions = {
  satisfied: "PlacementSatisfied",
  misconfigured: "PlacementMisconfigured",
} as const;

/** Such a placement's decisions and status are written by someone else. */
export function isScheduledElsewhere({ metadata }: Placement): boolean {
  return metadata.annotations?.[`${clusterGroup}/experimental-scheduling-disable`]?.toLowerCase() === "true";
}
