import {
  conditions,
  failed,
  type HealthCheck,
  healthy,
  progressing,
  spec,
  standardConditions,
} from "./health-checks.ts";

/** The health of the objects that Hive and HyperShift make clusters for. */

const unreported = { state: "Unknown", message: "its installer has not reported on it" } as const;

export const clusterDeployment: HealthCheck = {
  reads: [
    ...standardConditions.reads,
    spec("powerState"),
    ...conditions(["Hibernating", "ProvisionStopped"], "status", "reason"),
  ],
  assess(status, object) {
    if (!status.field("conditions")) return unreported;
    if (status.holds("ProvisionStopped")) return failed(status.explain("ProvisionStopped"));
    if (status.spec("powerState") === "Hibernating")
      return status.holds("Hibernating") ? healthy : progressing(status.explain("Hibernating"));
    return status.condition("Ready")
      ? standardConditions.assess(status, object)
      : progressing("it is not yet installed");
  },
};

const rollingOut = ["Progressing", "ClusterVersionProgressing"];

export const hostedCluster: HealthCheck = {
  reads: [...standardConditions.reads, ...conditions([...rollingOut, "ClusterVersionAvailable"], "status", "reason")],
  assess(status, object) {
    if (!status.field("conditions")) return unreported;
    if (status.condition("Progressing")?.reason === "Blocked") return progressing(status.explain("Progressing"));
    // Degraded only says that a Deployment of the control plane lacks a replica, as some do in every rollout.
    const underWay = rollingOut.find((type) => status.holds(type));
    if (underWay) return progressing(status.explain(underWay));
    if (!status.holds("ClusterVersionAvailable")) return progressing(status.explain("ClusterVersionAvailable"));
    return standardConditions.assess(status, object);
  },
};
