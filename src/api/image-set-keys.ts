/** Separate from the schema's file, so that rendering does not load zod. */

export const imageSetKind = { group: "hive.openshift.io", kind: "ClusterImageSet" } as const;

export const imageSetLabels = {
  channel: "channel",
  visible: "visible",
  /** The release's tag, on sets whose image is named by digest. */
  releaseTag: "releaseTag",
  /** Why fleetsync has hidden a set that its Subscription declared. */
  hidden: "fleetsync.io/hidden",
} as const;
