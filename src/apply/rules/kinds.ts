import { valueAt } from "../../api/field-path.ts";
import { groupKind } from "../../api/object.ts";

/** What the pipeline knows about particular kinds. */

type Kind = { group: string; kind: string };

export const stages = { foundations: 0, configuration: 1, workloads: 2, admission: 3, curations: 4 } as const;

const curatorKind = "ClusterCurator.cluster.open-cluster-management.io";
const admission = "admissionregistration.k8s.io";
const stageByKind: Record<string, number> = {
  Namespace: stages.foundations,
  "CustomResourceDefinition.apiextensions.k8s.io": stages.foundations,
  ServiceAccount: stages.configuration,
  ConfigMap: stages.configuration,
  Secret: stages.configuration,
  LimitRange: stages.configuration,
  ResourceQuota: stages.configuration,
  "PriorityClass.scheduling.k8s.io": stages.configuration,
  "StorageClass.storage.k8s.io": stages.configuration,
  "Role.rbac.authorization.k8s.io": stages.configuration,
  "RoleBinding.rbac.authorization.k8s.io": stages.configuration,
  "ClusterRole.rbac.authorization.k8s.io": stages.configuration,
  "ClusterRoleBinding.rbac.authorization.k8s.io": stages.configuration,
  // A curation starts at once, and must find its cluster and pools as the same commit declares them.
  [curatorKind]: stages.curations,
};

/** Webhooks go late, since one whose server is not yet up would reject everything after it. */
export function stageOf(kind: Kind): number {
  return kind.group === admission ? stages.admission : (stageByKind[groupKind(kind)] ?? stages.workloads);
}

/** Deleting one of these destroys a cluster. */
const clusterKinds = new Set([
  "ClusterDeployment.hive.openshift.io",
  "HostedCluster.hypershift.openshift.io",
  "NodePool.hypershift.openshift.io",
  "Cluster.cluster.x-k8s.io",
  "ManagedCluster.cluster.open-cluster-management.io",
  curatorKind,
]);

const kindsThatAct = new Set([...clusterKinds, "ManagedClustersUpgrade.cluster.open-cluster-management-extension.io"]);

/** Creating one of these provisions a cluster or upgrades a fleet, which is never done as a mere repair. */
export function actsOnCreation(kind: Kind): boolean {
  return kindsThatAct.has(groupKind(kind));
}

const guardedKinds = new Set([
  "Subscription.apps.open-cluster-management.io",
  "Namespace",
  "CustomResourceDefinition.apiextensions.k8s.io",
  "PersistentVolume",
  "PersistentVolumeClaim",
  ...clusterKinds,
]);

/** Deleting one of these takes data or other objects with it. */
export function isGuardedKind(kind: Kind): boolean {
  return guardedKinds.has(groupKind(kind));
}

/** A curation may need what a later wave brings, such as its cluster or a mended Secret, so no wave waits for one. */
export function holdsLaterWaves(kind: Kind): boolean {
  return groupKind(kind) !== curatorKind;
}

export function isCrd(kind: Kind): boolean {
  return groupKind(kind) === "CustomResourceDefinition.apiextensions.k8s.io";
}

export function isNamespace(kind: Kind): boolean {
  return groupKind(kind) === "Namespace";
}

export function isSecret(kind: Kind): boolean {
  return groupKind(kind) === "Secret";
}

export function definesKind(crd: unknown, { group, kind }: Kind): boolean {
  return valueAt(crd, ["spec", "group"]) === group && valueAt(crd, ["spec", "names", "kind"]) === kind;
}
