export const curatorAnnotations = {
  /** The controller's record of the latest run. */
  run: "fleetsync.io/curation",
  hookTimeout: "fleetsync.io/hook-timeout",
  provisionTimeout: "fleetsync.io/provision-timeout",
  allowNotRecommended: "cluster.open-cluster-management.io/upgrade-allow-not-recommended-versions",
} as const;

export const jobCondition = "clustercurator-job";
