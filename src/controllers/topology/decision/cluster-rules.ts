import semver from "semver";
import { groupKind, type KubeObject, refOf } from "../../../api/object.ts";
import { type MachineGroupSpec, type Topology, type Worker, workerLists } from "../../../api/topology/cluster.ts";
import type { ClusterClass, MachineGroupClass, TemplateUse, WorkerClass } from "../../../api/topology/cluster-class.ts";
import { topologyAnnotations } from "../../../api/topology/keys.ts";
import { isCidr } from "../variables/formats.ts";
import { type CurrentState, currentOf } from "./current.ts";
import { mergeMetadata, repeated } from "./maps.ts";
import { isSubdomain } from "./names.ts";
import { instanceTypeOf, machineTemplateOf, referenceAt, refPaths, typeOf } from "./references.ts";
import { variableErrors } from "./values.ts";

export function workerClassOf({ workers }: ClusterClass, worker: Worker): WorkerClass | undefined {
  return workers.find(({ list, name }) => list === worker.list && name === worker.className);
}

/** What Cluster API's admission would refuse in a Cluster whose defaults are filled in. */
export function clusterErrors(topology: Topology, clusterClass: ClusterClass): string[] {
  const { cluster, name, version, network, controlPlane, workers } = topology;
  const concurrency = cluster.metadata.annotations?.[topologyAnnotations.upgradeConcurrency] ?? "1";
  const { kubernetesVersions: offered } = clusterClass;
  const errors: string[] = [];
  if (!isUsableName(name)) errors.push(`metadata.name ${nameRule}`);
  if (!/^[1-9]\d*$/.test(concurrency)) errors.push(`${topologyAnnotations.upgradeConcurrency} must be 1 or more`);
  if (!/^v\d\S*$/.test(version) || !semver.valid(version)) {
    errors.push(`spec.topology.version must look like v1.31.2, not "${version}"`);
  } else if (offered.length > 0 && !offered.includes(version)) {
    errors.push(`spec.topology.version must be one of the class's kubernetesVersions: ${offered.join(", ")}`);
  }
  for (const range of ["pods", "services"] as const) {
    const malformed = (network?.[range]?.cidrBlocks ?? []).filter((block) => !isCidr(block));
    errors.push(...malformed.map((block) => `spec.clusterNetwork.${range}: "${block}" is no CIDR block`));
  }
  for (const list of workerLists) {
    const names = workers.filter((worker) => worker.list === list).map((worker) => worker.name);
    errors.push(...repeated(names).map((twice) => `spec.topology.workers.${list} has "${twice}" twice`));
  }
  if (controlPlane.settings.healthCheck && !clusterClass.controlPlane.machines) {
    errors.push(`${controlPlane.field} has a health check, but the class's control plane has no machineInfrastructure`);
  }
  return [
    ...errors,
    ...healthCheckErrors(controlPlane, clusterClass.controlPlane),
    ...workers.flatMap((worker) => workerErrors(worker, clusterClass)),
    ...variableErrors(topology, clusterClass),
  ];
}

function workerErrors(worker: Worker, clusterClass: ClusterClass): string[] {
  const { field, list } = worker;
  const workerClass = workerClassOf(clusterClass, worker);
  if (!workerClass) {
    const known = clusterClass.workers.filter((each) => each.list === list).map(({ name }) => name);
    return [
      `${field}.class: the class has no "${worker.className}" in ${list} (it has: ${known.join(", ") || "none"})`,
    ];
  }
  const { annotations = {} } = mergeMetadata(workerClass.metadata, worker.metadata);
  const isAutoscaled =
    topologyAnnotations.autoscalerMin in annotations || topologyAnnotations.autoscalerMax in annotations;
  const hasTwoScalers = isAutoscaled && worker.replicas !== undefined && list === "machineDeployments";
  return [
    ...(isUsableName(worker.name) ? [] : [`${field}.name ${nameRule}`]),
    ...(hasTwoScalers ? [`${field} has both replicas and the autoscaler's annotations; remove replicas`] : []),
    ...healthCheckErrors(worker, workerClass),
  ];
}

function healthCheckErrors({ settings, field }: MachineGroupSpec, inClass: MachineGroupClass): string[] {
  const isUndefined = settings.healthCheckEnabled && !settings.healthCheck && !inClass.settings.healthCheck;
  return isUndefined ? [`${field} enables a health check that neither it nor the class defines`] : [];
}

/** A running cluster cannot move to another provider, whether its class is edited or swapped for another. */
export function compatibilityErrors(topology: Topology, clusterClass: ClusterClass, current: CurrentState): string[] {
  type Type = { group: string; kind: string } | undefined;
  const compare = (use: TemplateUse | undefined, wanted: Type, live: Type): string[] => {
    const [before, after] = [live, wanted].map((type) => (type ? groupKind(type) : "nothing"));
    if (!live || before === after) return [];
    const field = use?.field ?? "spec.controlPlane.machineInfrastructure";
    return [`the class's ${field} would turn ${before} into ${after}; a running cluster must keep that kind`];
  };
  const ofInstance = (use: TemplateUse, live: KubeObject | undefined): string[] =>
    compare(use, instanceTypeOf(use), live && refOf(live));
  const { machines, template } = clusterClass.controlPlane;
  return [
    ...ofInstance(clusterClass.infrastructure.template, current.infrastructure),
    ...ofInstance(template, current.controlPlane),
    ...compare(machines, machines && typeOf(machines), machineTemplateOf(current.controlPlane)),
    ...topology.workers.flatMap((worker) => {
      const use = workerClassOf(clusterClass, worker)?.infrastructure;
      const live = referenceAt(currentOf(current, worker)?.object, refPaths.workerInfrastructure);
      return use ? compare(use, worker.list === "machinePools" ? instanceTypeOf(use) : typeOf(use), live) : [];
    }),
  ];
}

const nameRule = "must be at most 63 lower-case letters, digits, dashes and dots";

/** It becomes both a label's value and a part of other names. */
function isUsableName(name: string): boolean {
  return name.length <= 63 && isSubdomain(name);
}
