import { z } from "zod";
import { ageColumn, type KindDefinition, type PrinterColumn } from "../../api/kind.ts";
import type { KubeObject, ResourceOf } from "../../api/object.ts";
import { resourceSetBindings, resourceSets } from "../../api/resource-set/kinds.ts";
import { anyObject } from "../../api/schema.ts";
import { clusterApiGroup } from "../../api/topology/keys.ts";

/** Stand-ins for Cluster API's kinds, and a provider that makes nothing. All but the resource sets take any spec, in either version. */

const schema = z
  .object({ spec: anyObject.optional(), status: anyObject.optional() })
  .describe("Simulated by the fleetsync sandbox: no machine is made.");

function standIn(
  area: string,
  kind: string,
  columns: Record<string, string> = {},
): KindDefinition & ResourceOf<KubeObject> {
  const shown = Object.entries(columns).map(([name, jsonPath]): PrinterColumn => ({ name, type: "string", jsonPath }));
  return {
    group: area ? `${area}.${clusterApiGroup}` : clusterApiGroup,
    version: "v1beta1",
    otherVersions: [{ name: "v1beta2" }],
    kind,
    plural: `${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}`,
    namespaced: true,
    statusSubresource: !kind.endsWith("Template"),
    columns: [...shown, ageColumn],
    schema,
  };
}

const workerColumns = {
  Version: ".spec.template.spec.version",
  Infrastructure: ".spec.template.spec.infrastructureRef.name",
  Phase: ".status.phase",
};

export const clusters = standIn("", "Cluster", {
  Version: ".spec.topology.version",
  Topology: '.status.conditions[?(@.type=="TopologyReconciled")].reason',
  Phase: ".status.phase",
});
export const machineDeployments = standIn("", "MachineDeployment", workerColumns);
export const machinePools = standIn("", "MachinePool", workerColumns);
export const controlPlanes = standIn("controlplane", "KubeadmControlPlane", { Version: ".status.version" });

export const clusterApiStandIns: readonly KindDefinition[] = [
  clusters,
  machineDeployments,
  machinePools,
  controlPlanes,
  standIn("", "ClusterClass"),
  standIn("", "MachineHealthCheck"),
  standIn("controlplane", "KubeadmControlPlaneTemplate"),
  ...["KubeadmConfig", "KubeadmConfigTemplate"].map((kind) => standIn("bootstrap", kind)),
  ...["Cluster", "ClusterTemplate", "MachineTemplate", "MachinePool", "MachinePoolTemplate"].map((kind) =>
    standIn("infrastructure", `Simulated${kind}`),
  ),
  resourceSets,
  resourceSetBindings,
];
