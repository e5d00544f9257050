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
  /** On an add-on's Secret that an agent keeps. The value is the cluster's name. */
  addOnCertificate: "fleetsync.io/add-on-certificate",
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

/** The Secret in which an agent keeps its credentials for the hub. */
export const hubSecretName = "hub-kubeconfig-secret";
export const agentAnnotationPrefix = `agent.${ocm}`;
export const clusterLeaseName = "managed-cluster-lease";
export const bootstrapAccount = "agent-registration-bootstrap";

/** The admission policy lets only this manager set a taint's `timeAdded`. */
export const hubFieldManager = "fleetsync-registration";
