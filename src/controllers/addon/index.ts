import { clusterManagementAddOns } from "../../api/placement/cluster-management-add-on.ts";
import { managedClusterAddOns } from "../../api/placement/managed-cluster-add-on.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { LoopController } from "../../kube/control-loop.ts";
import { AddOnClusterStateController } from "./cluster-state.ts";
import { ConversionController } from "./conversion/controller.ts";
import { convertAddOn, convertDefinition } from "./conversion/convert.ts";
import { AddOnInstallController } from "./install.ts";
import { AddOnOwnershipController } from "./ownership.ts";

/** The hub's side. The agent's is in lease-health.ts. */
export function createControllers(cluster: Cluster, pipeline: Pipeline): LoopController[] {
  return [
    new ConversionController(cluster, managedClusterAddOns, convertAddOn),
    new ConversionController(cluster, clusterManagementAddOns, convertDefinition),
    new AddOnOwnershipController(cluster),
    new AddOnInstallController(cluster, pipeline),
    new AddOnClusterStateController(cluster),
  ];
}
