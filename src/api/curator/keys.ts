export const curatorAnnotations = {
  /** The controller's record of the latest run. */
  run: "fleetsync.io/curation",
  hookTimeout: "fleetsync.io/hook-timeout",
  provisionTimeout: "fleetsync.io/provision-timeout",
  /** Asks for the failed run to go on. Its value names that run and its last Job, so it counts once. */
  retry: "fleetsync.io/retry-curation",
  /** `VERSION=IMAGE` pairs, for versions that the cluster is not offered. */
  releaseImages: "fleetsync.io/release-images",
  /** The versions for which the cluster's own checks are overridden. */
  forceVersions: "fleetsync.io/force-versions",
  /** On a HostedCluster: the image that a running curation has asked for. */
  requestedRelease: "fleetsync.io/requested-release",
  allowNotRecommended: "cluster.open-cluster-management.io/upgrade-allow-not-recommended-versions",
} as const;

export const jobCondition = "clustercurator-job";
/** Its message names the latest hook's AnsibleJob. */
export const currentHookCondition = "current-ansiblejob";
