import { formatGoDuration } from "../../../api/duration.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { Dialect } from "../../../api/topology/cluster.ts";
import { clusterApiGroup, ownedBy, topologyLabels } from "../../../api/topology/keys.ts";
import type { HealthCheck, Settings } from "../../../api/topology/settings.ts";
import { compact } from "./records.ts";
import type { Stamp } from "./stamp.ts";

/** Settings, written as each API version spells them. */

type Fields = Record<string, unknown>;

const defaultStartupSeconds = 600;

export function timeoutFields({ drainSeconds, detachSeconds, deletionSeconds }: Settings, dialect: Dialect): Fields {
  if (dialect === "v1beta2") {
    const deletion = {
      nodeDrainTimeoutSeconds: drainSeconds,
      nodeVolumeDetachTimeoutSeconds: detachSeconds,
      nodeDeletionTimeoutSeconds: deletionSeconds,
    };
    return { deletion };
  }
  return {
    nodeDrainTimeout: formatGoDuration(drainSeconds),
    nodeVolumeDetachTimeout: formatGoDuration(detachSeconds),
    nodeDeletionTimeout: formatGoDuration(deletionSeconds),
  };
}

export function rolloutFields({ strategy = {}, ...settings }: Settings, dialect: Dialect): Fields {
  const { deletePolicy, ...rollingUpdate } = strategy.rollingUpdate ?? {};
  const order = settings.deletionOrder ?? deletePolicy;
  const remediation = { maxInFlight: settings.maxInFlight ?? strategy.remediation?.maxInFlight };
  const { type } = strategy;
  return dialect === "v1beta2"
    ? { rollout: { strategy: { type, rollingUpdate } }, deletion: { order }, remediation }
    : { strategy: { type, rollingUpdate: { ...rollingUpdate, deletePolicy: order }, remediation } };
}

/** The MachineHealthCheck of a control plane or a MachineDeployment, if it is to have one. */
export function healthChecksFor(
  stamp: Stamp,
  name: string,
  settings: Settings,
  selector: Record<string, string>,
): KubeObject[] {
  const { cluster, namespace, dialect } = stamp.topology;
  if (!settings.healthCheck || settings.healthCheckEnabled === false) return [];
  const spec = compact({
    clusterName: stamp.topology.name,
    selector: { matchLabels: { ...selector, [topologyLabels.owned]: "" } },
    ...healthCheckFields(settings.healthCheck, dialect, namespace),
  });
  const metadata = { name, namespace, labels: stamp.labels, ownerReferences: ownedBy(cluster) };
  return [{ apiVersion: `${clusterApiGroup}/${dialect}`, kind: "MachineHealthCheck", metadata, spec }];
}

function healthCheckFields(check: HealthCheck, dialect: Dialect, namespace: string): Fields {
  const { nodeConditions, maxUnhealthy, unhealthyRange, startupSeconds = defaultStartupSeconds } = check;
  const { apiVersion, kind, name } = check.remediationTemplate ?? {};
  if (dialect === "v1beta2") {
    return {
      checks: {
        nodeStartupTimeoutSeconds: startupSeconds,
        unhealthyNodeConditions: nodeConditions,
        unhealthyMachineConditions: check.machineConditions,
      },
      remediation: {
        triggerIf: { unhealthyLessThanOrEqualTo: maxUnhealthy, unhealthyInRange: unhealthyRange },
        templateRef: { apiVersion, kind, name },
      },
    };
  }
  return {
    unhealthyConditions: nodeConditions?.map(({ type, status, timeoutSeconds }) => ({
      type,
      status,
      timeout: formatGoDuration(timeoutSeconds),
    })),
    maxUnhealthy: maxUnhealthy ?? "100%",
    unhealthyRange,
    nodeStartupTimeout: formatGoDuration(startupSeconds),
    remediationTemplate: check.remediationTemplate && { apiVersion, kind, name, namespace },
  };
}
