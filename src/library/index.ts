/** What the package exports. Nothing else in it is a public interface. */

export type { Channel } from "../api/channel.ts";
export type { ClusterImageSet } from "../api/cluster-image-set.ts";
export type { Condition } from "../api/conditions.ts";
export type { ClusterCurator } from "../api/curator/cluster-curator.ts";
export type { KubeObject, ObjectMeta, ObjectRef } from "../api/object.ts";
export type { ClusterManagementAddOn } from "../api/placement/cluster-management-add-on.ts";
export type { ManagedClusterSet, ManagedClusterSetBinding } from "../api/placement/cluster-set.ts";
export type { ManagedClusterAddOn } from "../api/placement/managed-cluster-add-on.ts";
export type { Placement } from "../api/placement/placement.ts";
export type { PlacementDecision } from "../api/placement/placement-decision.ts";
export type { PlacementRule } from "../api/placement/placement-rule.ts";
export type { AddOnPlacementScore } from "../api/placement/placement-score.ts";
export type { ClusterClaim } from "../api/registration/cluster-claim.ts";
export type { ManagedCluster } from "../api/registration/managed-cluster.ts";
export type { Subscription } from "../api/subscription.ts";
export type { SubscriptionReport } from "../api/subscription-report.ts";
export type { SubscriptionSet } from "../api/subscription-set.ts";
export type { SubscriptionStatus } from "../api/subscription-status.ts";
export type { ManagedClustersUpgrade } from "../api/upgrade/managed-clusters-upgrade.ts";
export type { AppliedManifestWork } from "../api/work/applied-manifest-work.ts";
export type { ManifestWork } from "../api/work/manifest-work.ts";
export type { Manifest, Origin, Remark } from "../manifest/manifest.ts";
export {
  type ClusterGroup,
  type FieldDiff,
  hasChanges,
  hasErrors,
  type Plan,
  type PlannedChange,
} from "../subscription/plan/plan.ts";
export { type PlanOptions, plan } from "./plan.ts";
export { Problem } from "./problem.ts";
export { RenderError, type Rendered, type RenderOptions, render } from "./render.ts";
