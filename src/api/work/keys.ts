export const workFinalizers = {
  /** On a ManifestWork, until the agent has removed its objects. */
  work: "cluster.open-cluster-management.io/manifest-work-cleanup",
  applied: "cluster.open-cluster-management.io/applied-manifest-work-cleanup",
} as const;

export const workAnnotations = {
  /** On an AppliedManifestWork: what the agent needs to tell, after a restart, that an object is unchanged. */
  inventory: "fleetsync.io/ledger",
  /** On an AppliedManifestWork: the name under which the cluster received the work. */
  clusterName: "fleetsync.io/cluster-name",
} as const;

/** Our agent's condition on a work, while objects that left it have been deleted and are still there. */
export const lingeringCondition = "ObjectsTerminating";
