import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { LoopController } from "../../kube/control-loop.ts";
import { UpgradeController } from "./controller.ts";
import { ProbeSweeper } from "./probes.ts";

export function createControllers(cluster: Cluster, pipeline: Pipeline, mirror?: string): LoopController[] {
  return [new UpgradeController(cluster, pipeline, mirror), new ProbeSweeper(cluster)];
}
