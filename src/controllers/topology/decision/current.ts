import type { FieldPath } from "../../../api/field-path.ts";
import { describeRef, groupKind, type KubeObject, type ObjectRef, refKey, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { type Topology, type Worker, type WorkerList, workerLists } from "../../../api/topology/cluster.ts";
import type { ClusterClass, TemplateUse } from "../../../api/topology/cluster-class.ts";
import { clusterApiGroup, isTopologyOwned, topologyLabels } from "../../../api/topology/keys.ts";
import { instanceTypeOf, machineSourcesOf, referenceAt, refPaths } from "./references.ts";

export const workerKinds = {
  machineDeployments: { kind: "MachineDeployment", label: topologyLabels.deploymentName, builtin: "machineDeployment" },
  machinePools: { kind: "MachinePool", label: topologyLabels.poolName, builtin: "machinePool" },
} as const;

export interface CurrentWorker {
  readonly list: WorkerList;
  /** Its name in the topology. */
  readonly name: string;
  readonly object: KubeObject;
}

/** What exists of one Cluster. It is found by references and labels, since names are generated. */
export interface CurrentState {
  readonly infrastructure: KubeObject | undefined;
  readonly controlPlane: KubeObject | undefined;
  readonly workers: readonly CurrentWorker[];
  readonly healthChecks: readonly KubeObject[];
  readonly machineSets: readonly KubeObject[];
  readonly machines: readonly KubeObject[];
  find(ref: ObjectRef | undefined): KubeObject | undefined;
}

export function shimRefOf({ namespace, name }: Topology): ObjectRef {
  return { group: "", kind: "Secret", namespace, name: `${name}-shim` };
}

export function currentOf({ workers }: CurrentState, worker: Worker): CurrentWorker | undefined {
  return workers.find(({ list, name }) => list === worker.list && name === worker.name);
}

/** Throws a Problem where it would have to guess which objects are the Cluster's. */
export function findCurrent(
  topology: Topology,
  clusterClass: ClusterClass,
  objects: readonly KubeObject[],
): CurrentState {
  const byKey = new Map(objects.map((object) => [refKey(refOf(object)), object]));
  const find = (ref: ObjectRef | undefined): KubeObject | undefined => ref && byKey.get(refKey(ref));
  const byCluster = (kind: string, group = clusterApiGroup): KubeObject[] =>
    [...byKey.values()].filter(
      (object) =>
        groupKind(refOf(object)) === groupKind({ group, kind }) &&
        object.metadata.namespace === topology.namespace &&
        object.metadata.labels?.[topologyLabels.clusterName] === topology.name,
    );

  const referredTo = (path: FieldPath, use: TemplateUse): KubeObject | undefined => {
    const ref = referenceAt(topology.cluster, path);
    // A Cluster that was replaced or restored has lost its references, and must not get a second control plane.
    const { group, kind } = instanceTypeOf(use);
    if (!ref) return atMostOne(byCluster(kind, group).filter(isTopologyOwned));
    const object = find(ref);
    if (object) return object;
    throw unclear(
      `${path.join(".")} names ${describeRef(ref)}, which does not exist; restore it, or remove the reference to get a new one`,
    );
  };
  const infrastructure = referredTo(refPaths.infrastructure, clusterClass.infrastructure.template);
  const controlPlane = referredTo(refPaths.controlPlane, clusterClass.controlPlane.template);

  const workers = workerLists.flatMap((list) => {
    const { kind, label } = workerKinds[list];
    const owned = byCluster(kind).filter(isTopologyOwned);
    return owned.map((object) => {
      const name = object.metadata.labels?.[label];
      if (!name) throw unclear(`${describeRef(refOf(object))} lacks the label ${label}; restore it`);
      atMostOne(owned.filter(({ metadata }) => metadata.labels?.[label] === name));
      return { list, name, object };
    });
  });

  const sources = [controlPlane, ...workers.map(({ object }) => object)].flatMap(machineSourcesOf).map(find);
  const foreign = [infrastructure, controlPlane, ...sources].find((object) => object && !isTopologyOwned(object));
  if (foreign) {
    throw unclear(
      `${describeRef(refOf(foreign))} is not part of a topology; to hand it over, label it ${topologyLabels.owned}=`,
    );
  }
  // A copy of a live Cluster has the original's references, and would take its control plane and replace its machines.
  for (const part of [infrastructure, controlPlane].filter((object) => object !== undefined)) {
    const owner = part.metadata.labels?.[topologyLabels.clusterName] ?? topology.name;
    const isHeld = part.metadata.ownerReferences?.some(({ name }) => name === owner || name === `${owner}-shim`);
    if (owner === topology.name || !isHeld) continue;
    throw unclear(
      `${describeRef(refOf(part))} belongs to the Cluster ${owner}; if this is a copy, remove spec.infrastructureRef and spec.controlPlaneRef`,
    );
  }
  const healthChecks = byCluster("MachineHealthCheck").filter(isTopologyOwned);
  const [machineSets, machines] = [byCluster("MachineSet"), byCluster("Machine")];
  return { infrastructure, controlPlane, workers, healthChecks, machineSets, machines, find };
}

function atMostOne(candidates: readonly KubeObject[]): KubeObject | undefined {
  if (candidates.length < 2) return candidates[0];
  const duplicates = candidates.map((object) => describeRef(refOf(object))).join(" and ");
  throw unclear(`${duplicates} are labelled for the same place in the topology; delete or relabel one`);
}

function unclear(message: string): Problem {
  return new Problem("UnclearState", message);
}
