import type { KindDefinition } from "../kind.ts";
import { clusterClaims } from "./cluster-claim.ts";
import { managedClusters } from "./managed-cluster.ts";

export const registrationKinds: readonly KindDefinition[] = [managedClusters];

/** Installed by the agent, on its own cluster. */
export const registrationAgentKinds: readonly KindDefinition[] = [clusterClaims];
