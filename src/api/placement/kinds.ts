import type { KindDefinition } from "../kind.ts";
import { clusterManagementAddOns } from "./cluster-management-add-on.ts";
import { managedClusterSetBindings, managedClusterSets } from "./cluster-set.ts";
import { managedClusterAddOns } from "./managed-cluster-add-on.ts";
import { placements } from "./placement.ts";
import { placementDecisions } from "./placement-decision.ts";
import { placementRules } from "./placement-rule.ts";
import { addOnPlacementScores } from "./placement-score.ts";

export const placementKinds: readonly KindDefinition[] = [
  managedClusterSets,
  managedClusterSetBindings,
  placements,
  placementDecisions,
  addOnPlacementScores,
  placementRules,
  managedClusterAddOns,
  clusterManagementAddOns,
];
