import type { KindDefinition } from "../kind.ts";
import { clusterDeployments, machinePools } from "./hive.ts";
import { hostedClusters, nodePools } from "./hypershift.ts";

/** Hive and HyperShift bring their own CRDs. Only the sandbox installs these. */
export const provisioningKinds: readonly KindDefinition[] = [
  clusterDeployments,
  machinePools,
  hostedClusters,
  nodePools,
];
