/** The labels, annotations and finalizers of Channels, Subscriptions and what they apply. */

const ocm = "apps.open-cluster-management.io/";
const own = "fleetsync.io/";

export const annotations = {
  // On a Channel
  reconcileRate: `${ocm}reconcile-rate`,
  schedule: `${own}schedule`,
  allowedNamespaces: `${own}allowed-namespaces`,
  plainHttp: `${own}plain-http`,
  verify: `${own}verify`,
  webhookEnabled: `${ocm}webhook-enabled`,
  webhookSecret: `${ocm}webhook-secret`,

  // On a Subscription
  gitBranch: `${ocm}git-branch`,
  legacyGitBranch: `${ocm}github-branch`,
  gitPath: `${ocm}git-path`,
  legacyGitPath: `${ocm}github-path`,
  gitTag: `${ocm}git-tag`,
  gitCommit: `${ocm}git-desired-commit`,
  gitSemver: `${own}git-semver`,
  bucketPath: `${ocm}bucket-path`,
  ociDigest: `${own}oci-digest`,
  ociTag: `${own}oci-tag`,
  ociSemver: `${own}oci-semver`,
  manualRefreshTime: `${ocm}manual-refresh-time`,
  currentNamespaceScoped: `${ocm}current-namespace-scoped`,
  drift: `${own}drift`,
  pruneLimit: `${own}prune-limit`,
  approvePrune: `${own}approve-prune`,
  approvedSettings: `${own}approved-settings`,
  approvedDeletions: `${own}approved-deletions`,
  approvedCascade: `${own}approved-cascade`,
  dependsOn: `${own}depends-on`,
  serviceAccount: `${own}service-account`,
  visibleNewest: `${own}visible-newest`,
  /** What `fleetsync rollback` replaced. */
  pinnedOver: `${own}pinned-over`,
  /** A rollback that no parent Subscription undoes, as Git declares no such field. */
  pinnedRevision: `${own}pinned-revision`,
  promoteFrom: `${own}promote-from`,
  promoteAfter: `${own}promote-after`,
  promotion: `${own}promotion`,
  /** Written by the controller, or by `fleetsync promote`. */
  promotedRevision: `${own}promoted-revision`,
  delivery: `${own}delivery`,
  substitute: `${own}substitute`,
  sopsSecret: `${own}sops-secret`,
  secretsInWorks: `${own}secrets-in-works`,
  valuesFiles: `${own}values-files`,
  valuesFrom: `${own}values-from`,
  targetNamespace: `${own}target-namespace`,
  patches: `${own}patches`,
  /** Marks the Subscription that carries out a SubscriptionSet. */
  subscriptionSet: `${own}subscription-set`,
  rolloutStages: `${own}rollout-stages`,
  rolloutCanary: `${own}rollout-canary`,
  rolloutConcurrency: `${own}rollout-concurrency`,
  rolloutSoak: `${own}rollout-soak`,
  rolloutDeadline: `${own}rollout-deadline`,
  rolloutMaxFailures: `${own}rollout-max-failures`,
  rolloutOnFailure: `${own}rollout-on-failure`,
  rolloutApproval: `${own}rollout-approval`,
  /** Written by `fleetsync promote`. */
  approvedStages: `${own}approved-stages`,

  // On an applied object
  hostingSubscription: `${ocm}hosting-subscription`,
  owner: `${own}owner`,
  reconcileOption: `${ocm}reconcile-option`,
  doNotDelete: `${ocm}do-not-delete`,
  guard: `${own}guard`,
  clusterAdmin: `${ocm}cluster-admin`,
  wave: `${own}wave`,
  ignoreFields: `${own}ignore-fields`,
  recreate: `${own}recreate`,
  health: `${own}health`,
  generated: `${own}generated`,
  confidential: `${own}confidential`,
  /** On what a chart renders differently for an upgrade. */
  forUpgrade: `${own}for-upgrade`,
  handedOff: `${own}handed-off`,
  emptyLists: `${own}empty-lists`,
  digest: `${own}digest`,
  shelters: `${own}shelters`,
  keepGenerated: `${own}keep-generated`,
  fieldManager: `${own}field-manager`,

  // On a ManifestWork, a hook's AnsibleJob and a SubscriptionReport
  shipment: `${own}shipment`,
  hookType: `${ocm}hook-type`,
  hookTemplate: `${ocm}hook-template`,
  clusters: `${own}clusters`,

  // On a Notifier
  sendTest: `${own}send-test`,

  // On a Bundle
  parts: `${own}parts`,

  // On a SubscriptionStatus
  heldDeletions: `${own}held-deletions`,

  hiveReconcilePause: "hive.openshift.io/reconcile-pause",
} as const;

export const labels = {
  pause: "subscription-pause",
  /** On every applied object, so that one filtered watch per kind sees them all. */
  managed: `${own}managed`,
  /** On the ManifestWorks that carry Subscriptions' objects. */
  shipment: `${own}shipment`,
  /** On the Secrets in which an agent keeps its key, Deliveries and Bundles. */
  agentStore: `${own}agent-store`,
  /** On a NotifierRecord: its Notifier's UID. */
  notifier: `${own}notifier`,
  app: "app",
  partOf: "app.kubernetes.io/part-of",
  cluster: `${ocm}cluster`,
  hostingSubscription: `${ocm}hosting-subscription`,
} as const;

export const finalizers = {
  prune: `${own}prune`,
} as const;

export const helmHookAnnotation = "helm.sh/hook";

export const fieldManager = "fleetsync";
/** The field manager of works, and the start of any other name that a work may choose. */
export const workManager = "work-agent";
/** Holds the fields of a client-side apply until they are recorded as the applier's. */
export const mergeManager = "fleetsync-merge";
export const systemNamespace = "fleetsync-system";
export const defaultHealthRules = `${systemNamespace}/fleetsync-health-rules`;
/** The value of `--health-rules` with which no ConfigMap is read. */
export const noHealthRules = "none";

export function isPaused({ metadata }: { metadata: { labels?: Record<string, string> } }): boolean {
  return metadata.labels?.[labels.pause]?.toLowerCase() === "true";
}

/** The value of the label `hosting-subscription`. It may be cut short, so it finds candidates and identifies nothing. */
export function hostingLabelOf({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace}.${name}`.slice(0, 63).replace(/[^a-z0-9]+$/, "");
}

/** The items of a comma-separated annotation. */
export function listIn(value: string | undefined): string[] {
  return (value ?? "")
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** Whether an object's owner has opened it to another namespace. */
export function allowsNamespace(
  object: { metadata: { annotations?: Record<string, string> } } | undefined,
  namespace: string,
): boolean {
  const allowed = listIn(object?.metadata.annotations?.[annotations.allowedNamespaces]);
  return allowed.includes(namespace) || allowed.includes("*");
}
