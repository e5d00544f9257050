import { provisioningKinds } from "../../api/provisioning/kinds.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { installStandIns } from "../stand-in-kinds.ts";
import type { Cloud } from "./cloud.ts";
import { SimulatedHive, SimulatedMachinePools } from "./hive.ts";
import { SimulatedHyperShift, SimulatedNodePools } from "./hypershift.ts";

/** Simulates Hive and HyperShift, and installs CRDs where there are none. Returns a way to stop, which ends the clusters too. */
export async function simulateProvisioning(cluster: Cluster, cloud: Cloud): Promise<() => Promise<void>> {
  await installStandIns(cluster, provisioningKinds);
  const simulators = [
    new SimulatedHive(cluster, cloud),
    new SimulatedMachinePools(cluster),
    new SimulatedHyperShift(cluster, cloud),
    new SimulatedNodePools(cluster),
  ];
  // Not awaited: Hive waits for the ClusterImageSet CRD, which `fleetsync install` brings.
  for (const simulator of simulators) void simulator.start();
  return async () => {
    await Promise.all(simulators.map((simulator) => simulator.stop()));
    await cloud.stop();
  };
}
