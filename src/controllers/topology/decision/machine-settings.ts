import { formatGoDuration } from "../../../api/duration.ts";
import type { KubeObject } from "../../../api/object.ts";
import type { CapiVersion } from "../../../api/topology/cluster.ts";
import { clusterApiGroup, ownedBy, topologyLabels } from "../../../api/topology/keys.ts";
import type { MachineHealthCheckSpec, MachineSettings } from "../../../api/topology/settings.ts";
import type { ObjectBuilder } from "./builder.ts";
import { compact } from "./maps.ts";

/** Machine settings, as the fields of each Cluster API version. */

type Fields = Record<string, unknown>;

const defaultStartupSeconds = 600;

export function timeoutFields(
  { drainSeconds, detachSeconds, deletionSeconds }: MachineSettings,
  capiVersion: CapiVersion,
): Fields {
  if (capiVersion === "v1beta2") {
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

export function rolloutFields({ strategy = {}, ...settings }: MachineSettings, capiVersion: CapiVersion): Fields {
  const { deletePolicy, ...rollingUpdate } = strategy.rollingUpdate ?? {};
  const order = settings.deletionOrder ?? deletePolicy;
  const remediation = { maxInFlight: settings.maxInFlight ?? strategy.remediation?.maxInFlight };
  const { type } = strategy;
  return capiVersion === "v1beta2"
    ? { rollout: { strategy: { type, rollingUpdate } }, deletion: { order }, remediation }
    : { strategy: { type, rollingUpdate: { ...rollingUpdate, deletePolicy: order }, remediation } };
}

/** The MachineHealthCheck of a control plane or a MachineDeployment, if it is to have one. */
export function healthChecksFor(
  builder: ObjectBuilder,
  name: string,
  settings: MachineSettings,
  selector: Record<string, string>,
): KubeObject[] {
  const { cluster, namespace, capiVersion } = builder.topology;
  if (!settings.healthCheck || settings.healthCheckEnabled === false) return [];
  const spec = compact({
    clusterName: builder.topology.name,
    selector: { matchLabels: { ...selector, [topologyLabels.owned]: "" } },
    ...healthCheckFields(settings.healthCheck, capiVersion, namespace),
  });
  const metadata = { name, namespace, labels: builder.labels, ownerReferences: ownedBy(cluster) };
  return [{ apiVersion: `${clusterApiGroup}/${capiVersion}`, kind: "MachineHealthCheck", metadata, spec }];
}

function healthCheckFields(check: MachineHealthCheckSpec, capiVersion: CapiVersion, namespace: string): Fields {
  const { nodeConditions, maxUnhealthy, unhealthyRange, startupSeconds = defaultStartupSeconds } = check;
  const { apiVersion, kind, name } = check.remediationTemplate ?? {};
  if (capiVersion === "v1beta2") {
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
