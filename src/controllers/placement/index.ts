import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { LoopController } from "../../kube/control-loop.ts";
import { BindingController } from "./bindings.ts";
import { BuiltInSetController } from "./built-in-sets.ts";
import { ClusterSetController } from "./cluster-sets.ts";
import { PlacementRuleController } from "./placement-rules.ts";
import { PlacementController } from "./placements.ts";

/** Each waits for its own kinds, so one that is absent holds up no other. */
export function createControllers(cluster: Cluster, pipeline: Pipeline): LoopController[] {
  return [
    new BuiltInSetController(cluster, pipeline),
    new ClusterSetController(cluster),
    new BindingController(cluster),
    new PlacementController(cluster, pipeline),
    new PlacementRuleController(cluster, pipeline),
  ];
}
