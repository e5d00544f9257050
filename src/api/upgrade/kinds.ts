import type { KindDefinition } from "../kind.ts";
import { managedClustersUpgrades } from "./managed-clusters-upgrade.ts";

export const upgradeKinds: readonly KindDefinition[] = [managedClustersUpgrades];
