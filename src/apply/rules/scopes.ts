import { valueAt } from "../../api/field-path.ts";
import { installedKinds } from "../../api/kinds.ts";
import { groupKind, type KubeObject, type ObjectRef } from "../../api/object.ts";
import { definesKind } from "./kinds.ts";

/** Whether a kind has namespaces, for a plan that cannot ask the cluster. A sync always asks. */

type GroupKind = Pick<ObjectRef, "group" | "kind">;

const clusterScopedGroups = [
  "admissionregistration.k8s.io",
  "apiextensions.k8s.io",
  "apiregistration.k8s.io",
  "config.openshift.io",
  "flowcontrol.apiserver.k8s.io",
  "machineconfiguration.openshift.io",
  "node.k8s.io",
  "scheduling.k8s.io",
];

const clusterScopedKinds = new Set([
  "Namespace",
  "Node",
  "PersistentVolume",
  "CertificateSigningRequest.certificates.k8s.io",
  "GatewayClass.gateway.networking.k8s.io",
  "IngressClass.networking.k8s.io",
  "ClusterRole.rbac.authorization.k8s.io",
  "ClusterRoleBinding.rbac.authorization.k8s.io",
  "DeviceClass.resource.k8s.io",
  "CSIDriver.storage.k8s.io",
  "StorageClass.storage.k8s.io",
  "VolumeAttributesClass.storage.k8s.io",
  "VolumeSnapshotClass.snapshot.storage.k8s.io",
  ...installedKinds.filter(({ namespaced }) => !namespaced).map(groupKind),
]);

/** True for a kind with namespaces. Undefined if none of the CRDs defines it. */
export function scopeByCrd(crds: readonly KubeObject[], kind: GroupKind): boolean | undefined {
  const crd = crds.find((each) => definesKind(each, kind));
  return crd && valueAt(crd, ["spec", "scope"]) !== "Cluster";
}

/** True for a kind with namespaces, which any unknown kind is taken to be. */
export function usualScope(kind: GroupKind): boolean {
  return !clusterScopedGroups.includes(kind.group) && !clusterScopedKinds.has(groupKind(kind));
}
