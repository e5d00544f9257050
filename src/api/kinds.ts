import { applications } from "./application.ts";
import { channels } from "./channel.ts";
import { clusterImageSets } from "./cluster-image-set.ts";
import { clusterCurators } from "./curator/cluster-curator.ts";
import { bundles, clusterInfos, deliveries } from "./delivery.ts";
import { inventories } from "./inventory.ts";
import type { KindDefinition } from "./kind.ts";
import { notifierRecords, notifiers } from "./notifier.ts";
import { clusterManagementAddOns } from "./placement/cluster-management-add-on.ts";
import { managedClusterSetBindings, managedClusterSets } from "./placement/cluster-set.ts";
import { managedClusterAddOns } from "./placement/managed-cluster-add-on.ts";
import { placements } from "./placement/placement.ts";
import { placementDecisions } from "./placement/placement-decision.ts";
import { placementRules } from "./placement/placement-rule.ts";
import { addOnPlacementScores } from "./placement/placement-score.ts";
import { clusterClaims } from "./registration/cluster-claim.ts";
import { managedClusters } from "./registration/managed-cluster.ts";
import { subscriptions } from "./subscription.ts";
import { subscriptionReports } from "./subscription-report.ts";
import { subscriptionSets } from "./subscription-set.ts";
import { subscriptionStatuses } from "./subscription-status.ts";
import { managedClustersUpgrades } from "./upgrade/managed-clusters-upgrade.ts";
import { verifications } from "./verification.ts";
import { appliedManifestWorks } from "./work/applied-manifest-work.ts";
import { manifestWorks } from "./work/manifest-work.ts";

/** The kinds whose CRDs `fleetsync install` provides. */
export const installedKinds: readonly KindDefinition[] = [
  channels,
  subscriptionSets,
  subscriptions,
  subscriptionStatuses,
  subscriptionReports,
  inventories,
  clusterInfos,
  bundles,
  deliveries,
  verifications,
  clusterImageSets,
  applications,
  managedClusters,
  managedClusterSets,
  managedClusterSetBindings,
  placements,
  placementDecisions,
  addOnPlacementScores,
  placementRules,
  managedClusterAddOns,
  clusterManagementAddOns,
  manifestWorks,
  managedClustersUpgrades,
  clusterCurators,
  notifiers,
  notifierRecords,
];

/** The kinds that an agent provides on its own cluster. */
export const agentKinds: readonly KindDefinition[] = [clusterClaims, appliedManifestWorks, inventories];
