/** Every reason that we give a Problem, a condition or an Event. Users and metrics depend on them, so none may be renamed. */

/** Reading a Channel and rendering its files. */
type SourceReason =
  | "Ambiguous"
  | "ChannelForbidden"
  | "ChannelNotFound"
  | "FetchFailed"
  | "DiscoveryIncomplete"
  | "InvalidArtifact"
  | "InvalidChannel"
  | "InvalidChart"
  | "InvalidSubmodule"
  | "LimitExceeded"
  | "NameTaken"
  | "PathNotFound"
  | "RenderFailed"
  | "RevisionNotFound"
  | "SubstitutionFailed"
  | "ToolsMissing"
  | "UnsupportedChannel"
  | "VerificationFailed";

/** Applying or deleting one object. */
type ApplyReason =
  | "ApplyFailed"
  | "Conflict"
  | "DuplicateObject"
  | "FieldConflict"
  | "Forbidden"
  | "GeneratedValueLost"
  | "ImmutableField"
  | "InvalidManifest"
  | "InvalidName"
  | "InventoryUnreadable"
  | "KindNotServed"
  | "ListFailed"
  | "PruneFailed"
  | "Refused"
  | "Terminating"
  | "WaitingForCrd"
  | "WaitingForWave";

/** Why a Subscription as a whole is not Ready. */
type SubscriptionReason =
  | "AwaitingApproval"
  | "AwaitingPromotion"
  | "Blocked"
  | "BundleUnreadable"
  | "ClusterDenied"
  | "ClusterRefused"
  | "ClustersUnreachable"
  | "DeletionsHeld"
  | "DependencyCycle"
  | "DependencyNotReady"
  | "InvalidPlacement"
  | "InvalidSelector"
  | "InvalidSubscription"
  | "InvalidTimeWindow"
  | "NoCanary"
  | "NoClusters"
  | "NoPlacement"
  | "Paused"
  | "PosthookFailed"
  | "PosthookRunning"
  | "PrehookFailed"
  | "PrehookRunning"
  | "PromotionCycle"
  | "PromotionForbidden"
  | "PromotionSourceMismatch"
  | "PropagationFailed"
  | "RolledBack"
  | "RollingOut"
  | "RolloutHalted"
  | "SyncFailed"
  | "UnknownStage"
  | "UpstreamNotFound";

/** A Subscription's other conditions, and its Events. */
type SubscriptionStatusReason =
  | "InvalidHealthRule"
  | "Applied"
  | "ClustersLeft"
  | "DriftRepaired"
  | "Recreated"
  | "Healthy"
  | "LeftInPlace"
  | "NoStatus"
  | "NotApplied"
  | "NotAssessed"
  | "NotRepaired"
  | "Progressing"
  | "Promoted"
  | "Pruned"
  | "SecondaryChannel";

/** Verdicts, where no condition gives the reason. */
type VerdictReason =
  | "Available"
  | "CurationFailed"
  | "Degraded"
  | "Deleting"
  | "DeletionStuck"
  | "Drifted"
  | "HubSilent"
  | "HubStopped"
  | "Idle"
  | "Joining"
  | "LeasesUnreadable"
  | "Leaving"
  | "NoAgent"
  | "NotObserved"
  | "NotStarted"
  | "Starting"
  | "TroubleEnded"
  | "Unavailable"
  | "Updating"
  | "UpgradeFailing"
  | "Upgrading"
  | "WaitingForCertificate";

type ControllerReason =
  | VerdictReason
  | RegistrationReason
  | AddOnReason
  | PlacementReason
  | WorkReason
  | ImportReason
  | CuratorReason
  | UpgradeReason
  | TopologyReason
  | NotifierReason
  | ResourceSetReason;

/** On ManagedClusters and their signing requests. */
type RegistrationReason =
  | "AutoApprovedByHubCSRApprovingController"
  | "ClientCertificateUpdateFailed"
  | "ClientCertificateUpdated"
  | "DeletingError"
  | "Error"
  | "FleetsyncAccept"
  | "HubClusterAdminAccepted"
  | "HubClusterAdminDenied"
  | "InvalidKubeconfig"
  | "ManagedClusterAvailable"
  | "ManagedClusterClockOutOfSync"
  | "ManagedClusterClockSynced"
  | "ManagedClusterJoined"
  | "ManagedClusterKubeAPIServerUnavailable"
  | "ManagedClusterLeaseUpdateStopped"
  | "NoLease"
  | "NoResource"
  | "ResourceRemaining"
  | "Unauthorized";

/** On add-ons. */
type AddOnReason =
  | "InstallStrategy"
  | "ManagedClusterAddOnLeaseNotFound"
  | "ManagedClusterAddOnLeaseUpdateStopped"
  | "ManagedClusterAddOnLeaseUpdated";

/** On cluster sets, bindings, Placements and PlacementRules. */
type PlacementReason =
  | "AllDecisionsScheduled"
  | "AllManagedClusterSetsEmpty"
  | "ClusterSetBound"
  | "ClusterSetNotFound"
  | "ClustersSelected"
  | "Misconfigured"
  | "NoClusterMatched"
  | "NoIntersection"
  | "NoManagedClusterMatched"
  | "NoManagedClusterSetBindings"
  | "NotAllDecisionsScheduled"
  | "Succeedconfigured";

/** On a ManifestWork and its manifests. */
type WorkReason =
  | "AppliedManifestComplete"
  | "AppliedManifestFailed"
  | "AppliedManifestKeepingGeneratedValues"
  | "AppliedManifestSSAIgnoreFieldError"
  | "AppliedManifestWorkComplete"
  | "AppliedManifestWorkFailed"
  | "ConditionRuleEvaluated"
  | "ConditionRuleExpressionError"
  | "ConditionRuleInvalid"
  | "ConditionRulesAggregated"
  | "FetchingResourceFailed"
  | "IncompleteResourceMeta"
  | "InvalidJsonPath"
  | "InvalidWork"
  | "NoStatusFeedbackSynced"
  | "ReadOnly"
  | "ResourceAvailable"
  | "ResourceNotAvailable"
  | "ResourcesAvailable"
  | "ResourcesNotAvailable"
  | "ResourcesStatusUnknown"
  | "StatusFeedbackSyncFailed"
  | "StatusFeedbackSynced"
  | "UnsupportedSetting"
  | "WorkDeleting"
  | "WorkOutdated";

/** On a ManagedCluster that is being imported. */
type ImportReason =
  | "AlreadyManaged"
  | "FleetsyncImport"
  | "HubRefused"
  | "ImportFailed"
  | "Imported"
  | "Importing"
  | "NoSource"
  | "NotAllowed"
  | "NotNeeded"
  | "RequestDenied"
  | "Unreachable"
  | "UnsafeKubeconfig"
  | "WaitingForAcceptance"
  | "WaitingForProvisioning";

/** On a ClusterCurator. */
type CuratorReason =
  | "Busy"
  | "InvalidOverrideJob"
  | "JobRefused"
  | "Job_failed"
  | "Job_has_finished"
  | "Job_waiting"
  | "Running"
  | "StepFailed"
  | "Succeeded"
  | "Superseded"
  | "Waiting"
  | "ansiblejob_url";

/** On a ManagedClustersUpgrade. */
type UpgradeReason =
  | "InvalidSpec"
  | "ManagedClustersCanaryUpgradeComplete"
  | "ManagedClustersCanaryUpgradeFailed"
  | "ManagedClustersNotSelected"
  | "ManagedClustersSelected"
  | `${"Cluster" | "Operators"}Upgrade${"Completed" | "Failed"}`
  | `ManagedClustersUpgrade${"Applied" | "Blocked" | "Complete" | "Conflict" | "Failed" | "Following" | "Paused" | "Refused"}`
  | "ClusterUpgradeBlocked"
  | `Upgrade${"Complete" | "Failed" | "Refused"}`;

/** On a Cluster that has a topology. */
type TopologyReason =
  | "ClassNotFound"
  | "ClusterClassNotReconciled"
  | "InvalidCluster"
  | "InvalidClusterClass"
  | "InvalidTemplate"
  | "LeftToClusterApi"
  | "NotAProvider"
  | "PatchFailed"
  | "ReconcileSucceeded"
  | "TopologyDelete"
  | "TopologyReconcileFailed"
  | "ClusterUpgrading"
  | "TopologyRepair"
  | "TopologyUpdate"
  | "UnclearState"
  | `${"ControlPlane" | "MachineDeployments" | "MachinePools"}${"CreatePending" | "UpgradeDeferred" | "UpgradePending"}`;

/** On a Notifier. */
type NotifierReason = "HostNotAllowed" | "InvalidNotifier" | "NotificationsDropped" | "SendFailed" | "Watching";

/** On a ClusterResourceSet. */
type ResourceSetReason = "NoKubeconfig" | "NotReady" | "WrongSecretType";

/** Commands, the library, the dashboard and the sandbox. */
type CommandReason =
  | "AlreadyExists"
  | "AmbiguousRequest"
  | "Cancelled"
  | "DiffFailed"
  | "Failed"
  | "Interrupted"
  | "InvalidFlag"
  | "InvalidInput"
  | "InvalidVersion"
  | "KubectlFailed"
  | "MissingVariables"
  | "NoHistory"
  | "NoImageSets"
  | "NotConfigured"
  | "NotFound"
  | "NothingHeld"
  | "NothingToPromote"
  | "NotInstalled"
  | "NotPinnable"
  | "NotPinned"
  | "NotRunnable"
  | "PlanFailed"
  | "PlanHasWarnings"
  | "PortUnavailable"
  | "Resumed"
  | "RevisionMoved"
  | "SandboxFailed"
  | "SandboxFull"
  | "SandboxRunning"
  | "StillRunning"
  | "SwitchFailed"
  | "TimedOut"
  | "Timeout"
  | "Unhealthy"
  | "Unreadable"
  | "UnsafeRequest"
  | "UpgradeIncomplete"
  | "WriteFailed";

export type Reason =
  SourceReason | ApplyReason | SubscriptionReason | SubscriptionStatusReason | ControllerReason | CommandReason;

/** A reason that another program defines: one copied from its object, or one that a simulator writes in its place. */
export type ForeignReason = string & { readonly definedElsewhere: true };

export function foreignReason(reason: string): ForeignReason {
  return reason as ForeignReason;
}
