import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { LoopController } from "../../kube/control-loop.ts";
import { UpgradeController } from "./controller.ts";
import { ProbeSweeper } from "./probes.ts";

export function createControllers(cluster: Cluster, pipeline: Pipeline): LoopController[] {
  return [new UpgradeController(cluster, pipeline), new ProbeSweeper(cluster)];
}
