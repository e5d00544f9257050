import { valueAt } from "../../api/field-path.ts";
import { truncate } from "../../api/text.ts";
import { generationIn } from "../../api/topology/keys.ts";
import type { Health, HealthCheck, StatusField, StatusView } from "./health-checks.ts";
import { conditions, failed, healthy, progressing, spec, statusFields, unknown, unobserved } from "./health-checks.ts";

/** The health of the objects that Hive, HyperShift and Cluster API make clusters for. */

const unreported = unknown("its installer has not reported on it");
const explained = (...types: string[]): StatusField[] => conditions(types, "status", "reason", "message");

const installFailures = ["ProvisionStopped", "AuthenticationFailure", "ProvisionFailed"];
const installObstacles = ["InstallerImageResolutionFailed", "InstallLaunchError", "DNSNotReady"];

export const clusterDeployment: HealthCheck = {
  needsEveryField: true,
  reads: [
    spec("powerState"),
    spec("installed"),
    ...explained("Provisioned", "RequirementsMet", "Ready", "Hibernating", "Unreachable"),
    ...explained(...installFailures, ...installObstacles),
  ],
  assess(status) {
    if (!status.field("conditions")) return unreported;
    const isInstalled =
      status.spec("installed") || ["Provisioned", "Ready", "Hibernating"].some((type) => status.holds(type));
    if (!isInstalled) {
      const failure = installFailures.find((type) => status.holds(type));
      if (failure) return failed(status.explain(failure));
      const obstacle = status.denies("RequirementsMet")
        ? "RequirementsMet"
        : installObstacles.find((type) => status.holds(type));
      return progressing(obstacle ? status.explain(obstacle) : "it is not yet installed");
    }
    const goal = status.spec("powerState") === "Hibernating" ? "Hibernating" : "Ready";
    if (["FailedToStop", "FailedToStartMachines", "Unsupported"].includes(status.reason(goal)))
      return failed(status.explain(goal));
    if (!status.holds(goal)) return progressing(status.explain(goal));
    // Ready follows the machines' power, and stays true when the cluster stops answering.
    return goal === "Ready" && status.holds("Unreachable") ? unknown(status.explain("Unreachable")) : healthy;
  },
};

const rollingOut = ["Progressing", "ClusterVersionProgressing"];

export const hostedCluster: HealthCheck = {
  needsEveryField: true,
  reads: [
    ...explained(...rollingOut, "Available", "Degraded", "ReconciliationActive"),
    ...explained("ClusterVersionAvailable", "ClusterVersionSucceeding"),
    ...conditions(["Progressing"], "observedGeneration"),
    { list: ["status", "version", "history"], item: "first", field: ["state"] },
  ],
  assess(status) {
    if (!status.field("conditions")) return unreported;
    if (status.isStaleCondition("Progressing")) return unobserved;
    // A pause is reported as Blocked too.
    if (status.denies("ReconciliationActive")) return progressing(status.explain("ReconciliationActive"));
    if (status.reason("Progressing") === "Blocked") return failed(status.explain("Progressing"));
    // The cluster version operator fails in every install until there are nodes, so that counts only afterwards.
    const isInstalled = status.holds("ClusterVersionAvailable");
    if (status.denies("ClusterVersionSucceeding"))
      return (isInstalled ? failed : progressing)(status.explain("ClusterVersionSucceeding"));
    const underWay = rollingOut.find((type) => status.holds(type));
    if (underWay) return progressing(status.explain(underWay));
    if (!isInstalled) return progressing(status.explain("ClusterVersionAvailable"));
    if (valueAt(status.list("version", "history")[0], ["state"]) === "Partial")
      return progressing("its release has not finished rolling out");
    if (status.denies("Available")) return failed(status.explain("Available"));
    // Only now, since it says no more than that a Deployment of the control plane lacks a replica, as in every rollout.
    if (status.holds("Degraded")) return failed(status.explain("Degraded"));
    return status.holds("Available") ? healthy : progressing(status.explain("Available"));
  },
};

const poolChecks = [
  "ValidReleaseImage",
  "ValidArchPlatform",
  "ValidPlatformImage",
  "ValidPlatformConfig",
  "ValidMachineConfig",
  "ValidTuningConfig",
  "ValidMachineTemplate",
  "UpdateManagementEnabled",
];
const poolUpdates = ["UpdatingVersion", "UpdatingConfig", "UpdatingPlatformMachineTemplate"];
/** A pool fails validation for these while it only waits for its control plane's upgrade or install. */
const awaitsControlPlane = /the latest version supported is|core ignition configs/;

export const nodePool: HealthCheck = {
  needsEveryField: true,
  reads: [
    spec("replicas"),
    ...statusFields("replicas"),
    ...explained(...poolChecks, ...poolUpdates, "Ready", "AllMachinesReady", "ReconciliationActive"),
    ...conditions([...poolChecks, ...poolUpdates, "Ready"], "observedGeneration"),
  ],
  assess(status) {
    if (!status.field("conditions")) return unreported;
    // The controller stops at the first check that fails, and leaves the other conditions as they were.
    const invalid = poolChecks.find((type) => status.denies(type) && !status.isStaleCondition(type));
    if (invalid) {
      const isWaiting = awaitsControlPlane.test(String(status.condition(invalid)?.message));
      return (isWaiting ? progressing : failed)(status.explain(invalid));
    }
    if (status.denies("ReconciliationActive")) return progressing(status.explain("ReconciliationActive"));
    if (["Ready", "UpdatingVersion"].some((type) => status.isStaleCondition(type))) return unobserved;
    const broken = ["AllMachinesReady", "Ready", ...poolUpdates].find(
      (type) => !status.holds(type) && /Failed|TooManyUnhealthy/.test(status.reason(type)),
    );
    if (broken) return failed(status.explain(broken));
    const update = poolUpdates.find((type) => status.holds(type));
    if (update || !status.holds("Ready")) return progressing(status.explain(update ?? "Ready"));
    // An autoscaled pool has no `spec.replicas`.
    const [nodes, goal] = [status.count("replicas"), Number(status.spec("replicas") ?? 0)];
    return nodes < goal ? progressing(`${nodes} of ${goal} nodes are ready`) : healthy;
  },
};

const topology = "TopologyReconciled";
const replacingMachines = ["RollingOut", "Remediating"];
/** In v1beta1, Cluster API keeps the conditions of v1beta2 here. Only they say which generation they are about. */
const newerConditions = ["v1beta2", "conditions"];

function topologyHealth(status: StatusView): Health | undefined {
  const condition = status.condition(topology);
  if (!condition) return unknown("no topology controller has reported on it");
  const newer = status.list(...newerConditions).find((each) => valueAt(each, ["type"]) === topology);
  const seen =
    condition.observedGeneration ?? valueAt(newer, ["observedGeneration"]) ?? generationIn(condition.message);
  if (status.isStale(seen)) return unobserved;
  if (status.holds(topology)) return undefined;
  return (status.reason(topology).endsWith("ReconcileFailed") ? failed : progressing)(status.explain(topology));
}

export const clusterApiCluster: HealthCheck = {
  needsEveryField: true,
  reads: [
    spec("topology", "version"),
    ...statusFields("phase", "failureMessage", "infrastructureReady", "controlPlaneReady"),
    ...explained(topology, "Available", "Ready", ...replacingMachines),
    ...conditions([topology, "Available"], "observedGeneration"),
    ...conditions(["Ready"], "severity"),
    { list: ["status", ...newerConditions], item: { path: ["type"], equals: topology }, field: ["observedGeneration"] },
  ],
  assess(status) {
    if (!status.field("conditions") && !status.field("phase")) return unreported;
    const failure = status.field("failureMessage");
    if (failure || status.field("phase") === "Failed")
      return failed(truncate(String(failure ?? "its phase is Failed"), 300));
    const ofTopology = status.spec("topology") ? topologyHealth(status) : undefined;
    if (ofTopology) return ofTopology;
    // v1beta2 sums the cluster up in Available, and v1beta1 in Ready.
    const summary = ["Available", "Ready"].find((type) => status.condition(type));
    if (!summary) {
      const isUp = status.field("infrastructureReady") && status.field("controlPlaneReady");
      return isUp ? healthy : progressing("it is being provisioned");
    }
    if (status.isStaleCondition(summary)) return unobserved;
    if (valueAt(status.condition(summary), ["severity"]) === "Error") return failed(status.explain(summary));
    const busy = status.holds(summary) ? replacingMachines.find((type) => status.holds(type)) : summary;
    return busy ? progressing(status.explain(busy)) : healthy;
  },
};
