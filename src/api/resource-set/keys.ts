export const sourceSecretType = "addons.cluster.x-k8s.io/resource-set";

/** Cluster API's own controller puts this on every set that it serves. We add none. */
export const clusterApiFinalizer = "addons.cluster.x-k8s.io";

/** On a binding. It tells a Cluster from an earlier one of the same name. */
export const clusterUidAnnotation = "fleetsync.io/cluster-uid";

export function kubeconfigSecretName(clusterName: string): string {
  return `${clusterName}-kubeconfig`;
}
