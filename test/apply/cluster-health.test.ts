import { describe, expect, test } from "vitest";
import { healthOf } from "../../src/apply/rules/health.ts";
import { healthByWork } from "./feedback.ts";

/** A condition is written as "Status", "Status Reason", "Status Reason: message", or as its fields. */
function conditionOf([type, value]) {
  if (typeof value !== "string") return { type, ...value };
  const [, status, reason, message] = /^(\w+)(?: (\w+))?(?:: (.*))?$/.exec(value);
  return { type, status, reason, message };
}

/** Each row is a title, the state, the conditions, and the rest of the object. It must hold by ManifestWork too. */
function table(apiVersion, kind, rows) {
  describe(kind, () => {
    test.each(rows)("%s is %s", (_title, expected, byType, { spec, status } = {}) => {
      const conditions = Object.entries(byType).map(conditionOf);
      const metadata = { name: "x", generation: 2 };
      const object = {
        apiVersion,
        kind,
        metadata,
        spec,
        status: { ...(conditions.length > 0 && { conditions }), ...status },
      };
      expect(healthOf(object, true).state).toBe(expected);
      expect(healthByWork(object).state).toBe(expected);
    });
  });
}

const old = (status, reason) => ({ status, reason, observedGeneration: 1 });

const installed = (powerState) => ({ spec: { installed: true, powerState } });
table("hive.openshift.io/v1", "ClusterDeployment", [
  ["one that Hive has not seen", "Unknown", {}],
  ["one with initialized conditions", "Progressing", { Ready: "Unknown Initialized", ProvisionFailed: "Unknown" }],
  ["one that lacks its image set", "Progressing", { RequirementsMet: "False ClusterImageSetNotFound" }],
  ["a failed attempt", "Failed", { ProvisionFailed: "True", ProvisionStopped: "False" }],
  ["a stopped install", "Failed", { ProvisionStopped: "True", Provisioned: "False" }],
  ["one with wrong credentials", "Failed", { AuthenticationFailure: "True" }],
  ["a running one", "Healthy", { Ready: "True", Unreachable: "False" }, installed()],
  ["one that does not answer", "Unknown", { Ready: "True", Unreachable: "True" }, installed()],
  ["one that is to hibernate", "Progressing", { Ready: "True", Hibernating: "False" }, installed("Hibernating")],
  [
    "a hibernating one",
    "Healthy",
    { Ready: "False", Hibernating: "True", Unreachable: "True" },
    installed("Hibernating"),
  ],
  [
    "one that cannot hibernate",
    "Failed",
    { Ready: "True", Hibernating: "False Unsupported" },
    installed("Hibernating"),
  ],
  ["one that is to resume", "Progressing", { Ready: "False", Hibernating: "True" }, installed("Running")],
  ["one that cannot resume", "Failed", { Ready: "False FailedToStartMachines" }, installed("Running")],
]);

const running = { Available: "True", ClusterVersionAvailable: "True", Progressing: "False", Degraded: "False" };
const installing = { Available: "True", Degraded: "True", ClusterVersionAvailable: "False", Progressing: "False" };
table("hypershift.openshift.io/v1beta1", "HostedCluster", [
  ["one that HyperShift has not seen", "Unknown", {}],
  ["an install", "Progressing", installing],
  ["an install that has no nodes yet", "Progressing", { ...installing, ClusterVersionSucceeding: "False" }],
  ["a running one", "Healthy", running],
  ["one that has just been edited", "Progressing", { ...running, Progressing: old("False") }],
  ["an upgrade", "Progressing", { ...running, Degraded: "True", ClusterVersionProgressing: "True" }],
  [
    "an upgrade that only the history shows",
    "Progressing",
    running,
    { status: { version: { history: [{ state: "Partial" }] } } },
  ],
  ["a failing upgrade", "Failed", { ...running, ClusterVersionProgressing: "True", ClusterVersionSucceeding: "False" }],
  ["a refused upgrade", "Failed", { ...running, Progressing: "False Blocked" }],
  ["a paused one", "Progressing", { ...running, Progressing: "False Blocked", ReconciliationActive: "False" }],
  ["a degraded one", "Failed", { ...running, Degraded: "True" }],
  ["one whose API server is down", "Failed", { ...running, Available: "False" }],
]);

const ready = { Ready: "True", UpdatingVersion: "False" };
table("hypershift.openshift.io/v1beta1", "NodePool", [
  ["one that HyperShift has not seen", "Unknown", {}],
  ["a ready one", "Healthy", ready, { spec: { replicas: 2 }, status: { replicas: 2 } }],
  ["one that is growing", "Progressing", ready, { spec: { replicas: 3 }, status: { replicas: 2 } }],
  ["one that has just been edited", "Progressing", { Ready: old("True") }],
  ["one that is Ready while it upgrades", "Progressing", { ...ready, UpdatingVersion: "True" }],
  [
    "one ahead of its control plane",
    "Progressing",
    { ...ready, ValidReleaseImage: "False X: the latest version supported is: 4.18" },
  ],
  [
    "one whose cluster installs",
    "Progressing",
    { ValidMachineConfig: "False X: expected 2 core ignition configs, found 0" },
  ],
  [
    "one with a wrong release",
    "Failed",
    { Ready: old("True"), ValidReleaseImage: "False ValidationFailed: not found" },
  ],
  ["one whose release has just been corrected", "Progressing", { Ready: old("True"), ValidReleaseImage: old("False") }],
  ["one whose machines fail", "Failed", { Ready: "False", AllMachinesReady: "False InstanceProvisionFailed" }],
]);

const topology = (status) => ({ spec: { topology: { version: "v1.33.4" } }, status });
const reconciled = { TopologyReconciled: "True" };
table("cluster.x-k8s.io/v1beta2", "Cluster", [
  ["one that nothing has seen", "Unknown", {}],
  ["an available one", "Healthy", { ...reconciled, Available: "True", RollingOut: "False" }, topology()],
  ["one without a topology", "Healthy", { Available: "True" }],
  ["one whose topology nothing keeps", "Unknown", { Available: "True" }, topology()],
  [
    "a new version that is not yet seen",
    "Progressing",
    { TopologyReconciled: old("True"), Available: "True" },
    topology(),
  ],
  ["an upgrade", "Progressing", { TopologyReconciled: "False ClusterUpgrading", Available: "True" }, topology()],
  ["a paused one", "Progressing", { TopologyReconciled: "False Paused", Available: "True" }, topology()],
  ["a refused topology", "Failed", { TopologyReconciled: "False ReconcileFailed", Available: "True" }, topology()],
  [
    "one that replaces its machines",
    "Progressing",
    { ...reconciled, Available: "True", RollingOut: "True" },
    topology(),
  ],
  ["one that is being provisioned", "Progressing", { ...reconciled, Available: "False" }, topology()],
]);

const newer = (observedGeneration) => ({
  v1beta2: { conditions: [{ type: "TopologyReconciled", observedGeneration }] },
});
table("cluster.x-k8s.io/v1beta1", "Cluster", [
  ["a ready one", "Healthy", { ...reconciled, Ready: "True" }, topology(newer(2))],
  ["a new version that Cluster API has not seen", "Progressing", { ...reconciled, Ready: "True" }, topology(newer(1))],
  [
    "one that we have not seen",
    "Progressing",
    { TopologyReconciled: "True X: fine (generation 1)", Ready: "True" },
    topology(),
  ],
  ["a refused topology", "Failed", { TopologyReconciled: "False TopologyReconcileFailed", Ready: "True" }, topology()],
  ["an error of a provider", "Failed", { Ready: { status: "False", severity: "Error" } }],
  ["a terminal failure", "Failed", {}, { status: { phase: "Failed", failureMessage: "no quota" } }],
  [
    "one with flags and no summary",
    "Healthy",
    reconciled,
    topology({ infrastructureReady: true, controlPlaneReady: true }),
  ],
  ["one with neither", "Progressing", reconciled, topology()],
]);

const olm = "operators.coreos.com/v1alpha1";
const at = (state, installedCSV) => ({ status: { state, installedCSV } });
const unresolved = { ResolutionFailed: "True ConstraintsNotSatisfiable" };
table(olm, "Subscription", [
  ["one that OLM has not seen", "Unknown", {}],
  ["an installed one", "Healthy", {}, at("AtLatestKnown", "a.v1")],
  ["an upgrade", "Progressing", { InstallPlanPending: "True Installing" }, at("UpgradePending", "a.v1")],
  ["a pinned one", "Healthy", { InstallPlanPending: "True RequiresApproval" }, at("UpgradePending", "a.v1")],
  ["an unapproved install", "Progressing", { InstallPlanPending: "True RequiresApproval" }, at("UpgradePending")],
  ["a failed plan", "Failed", { InstallPlanFailed: "True" }, at("UpgradePending", "a.v1")],
  ["a channel that does not exist", "Failed", unresolved, at("AtLatestKnown", "a.v1")],
  ["one whose catalog is starting", "Progressing", { ...unresolved, CatalogSourcesUnhealthy: "True" }],
]);

const inPhase = (phase) => ({ status: { phase } });
table(olm, "ClusterServiceVersion", [
  ["one that installs", "Progressing", {}, inPhase("Installing")],
  ["one that runs", "Healthy", {}, inPhase("Succeeded")],
  ["one that has failed", "Failed", {}, inPhase("Failed")],
]);

table(olm, "InstallPlan", [
  ["an unapproved one", "Progressing", {}, inPhase("RequiresApproval")],
  ["a complete one", "Healthy", {}, inPhase("Complete")],
  ["a failed one", "Failed", { Installed: "False" }, inPhase("Failed")],
]);

const connection = (lastObservedState) => ({ status: { connectionState: { lastObservedState } } });
table(olm, "CatalogSource", [
  ["one that OLM has not seen", "Unknown", {}],
  ["one that starts", "Progressing", {}, connection("TRANSIENT_FAILURE")],
  ["one that answers", "Healthy", {}, connection("READY")],
  ["an invalid one", "Failed", {}, { status: { reason: "SpecInvalidError" } }],
]);

const updated = { status: { lastUpdated: "2030-01-01T00:00:00Z" } };
table("operators.coreos.com/v1", "OperatorGroup", [
  ["the only one", "Healthy", {}, updated],
  ["a second one", "Failed", { MultipleOperatorGroup: "True" }, updated],
]);

table("olm.operatorframework.io/v1", "ClusterExtension", [
  ["an installed one", "Healthy", { Installed: "True", Progressing: "True Succeeded" }],
  ["an upgrade that is retried", "Progressing", { Installed: "True", Progressing: "True Retrying" }],
  ["a blocked upgrade", "Failed", { Installed: "True", Progressing: "False Blocked" }],
]);

table("olm.operatorframework.io/v1", "ClusterCatalog", [
  ["one that serves", "Healthy", { Serving: "True", Progressing: "True Succeeded" }],
  ["one that has just been edited", "Progressing", { Serving: "True", Progressing: old("True", "Succeeded") }],
]);

const crashing = { name: "web", state: { waiting: { reason: "CrashLoopBackOff" } } };
table("v1", "Pod", [
  ["one that crashes", "Failed", { Ready: "False" }, { status: { containerStatuses: [{}, crashing] } }],
]);
