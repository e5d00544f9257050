/** The labels, annotations, finalizers and taints of cluster registration. */

const ocm = "open-cluster-management.io/";
const cluster = `cluster.${ocm}`;

export const clusterLabels = {
  /** On a cluster's signing requests, and on what the hub creates for it. */
  clusterName: `${ocm}cluster-name`,
  addOnName: `${ocm}addon-name`,
  clusterSet: `${cluster}clusterset`,
  name: "name",
  clusterId: "clusterID",
  /** On a ClusterClaim that the hub is not to see. */
  spokeOnly: `${ocm}spoke-only`,
} as const;

export const clusterAnnotations = {
  cleanupPriority: `${ocm}cleanup-priority`,
  automaticallyAccepted: `${ocm}automatically-accepted-on`,
} as const;

export const clusterFinalizers = {
  access: `${cluster}api-resource-cleanup`,
  resources: `${cluster}resource-cleanup`,
  /** On the RoleBinding that lets an agent finish deleting its works. */
  workBinding: `${cluster}manifest-work-cleanup`,
} as const;

export const clusterTaints = {
  unreachable: `${cluster}unreachable`,
  unavailable: `${cluster}unavailable`,
} as const;

export const defaultClusterSet = "default";
export const agentNamespace = "open-cluster-management-agent";
