import { valueAt, withValueAt } from "../../../api/field-path.ts";
import { describeRef, fullName, type KubeObject, type ObjectRef, refKey, refOf } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { readTopology, type Topology } from "../../../api/topology/cluster.ts";
import type { ClusterClass, WorkerClass } from "../../../api/topology/cluster-class.ts";
import { clusterSecretType, ownedBy } from "../../../api/topology/keys.ts";
import { invalidObject } from "../../../api/topology/parse.ts";
import { type MachineGroup, ObjectBuilder } from "./builder.ts";
import { clusterErrors, compatibilityErrors, workerClassOf } from "./cluster-rules.ts";
import { controlPlaneGroup } from "./control-plane.ts";
import { type CurrentState, findCurrent, shimRefOf } from "./current.ts";
import { repeated } from "./maps.ts";
import { machineSourcesOf, referenceAt, referenceTo, refPaths } from "./references.ts";
import { planUpgrade, versionErrors } from "./upgrade.ts";
import { valuesFor, withStoredDefaults } from "./values.ts";
import { workerGroup } from "./workers.ts";

export interface ObservedTopology {
  readonly cluster: KubeObject;
  readonly clusterClass: ClusterClass | undefined;
  /** The class's templates, and whatever exists of the Cluster. */
  readonly objects: readonly KubeObject[];
}

export interface TopologyDecision {
  readonly topology: Topology;
  readonly clusterClass: ClusterClass;
  readonly current: CurrentState;
  /** The Cluster with its defaults, labels and references. */
  readonly cluster: KubeObject;
  /** Owns the infrastructure and the control plane until the Cluster does, so that they are never orphans. */
  readonly shim: KubeObject | undefined;
  readonly infrastructure: KubeObject;
  readonly controlPlane: KubeObject;
  readonly groups: readonly MachineGroup[];
  /** Everything to apply in this pass, apart from the Cluster. */
  readonly desired: readonly KubeObject[];
  readonly deleted: readonly KubeObject[];
  /** Replaced, and deleted once no MachineSet refers to them. */
  readonly retained: readonly KubeObject[];
  /** What must not be deleted now though it may not be desired, by `refKey`. */
  readonly inUse: ReadonlySet<string>;
}

const keyOf = (object: KubeObject): string => refKey(refOf(object));

/**
 * One pass over a Cluster, for the controller and the plan alike. It throws a Problem if nothing may be done.
 * `earlier` is what was desired before an edit, from which it learns of removed fields on objects that are not ours.
 */
export function decideTopology(observed: ObservedTopology, earlier: readonly KubeObject[] = []): TopologyDecision {
  const { topology, clusterClass, current } = admit(observed);
  const before = new Map(earlier.map((object) => [keyOf(object), object]));
  const builder = new ObjectBuilder(topology, clusterClass, current, (live) => before.get(keyOf(live)));
  const upgradePlan = planUpgrade(topology, clusterClass, current);

  const shim = shimFor(topology, current);
  const underShim = (object: KubeObject): KubeObject => {
    const ownerReferences = shim && ownedBy(current.find(refOf(shim)) ?? shim);
    return withoutBlankEndpoint(withValueAt(object, ["metadata", "ownerReferences"], ownerReferences));
  };
  const { template, naming } = clusterClass.infrastructure;
  const name = current.infrastructure?.metadata.name ?? builder.nameFor("infrastructure", topology.name, naming);
  const infrastructure = underShim(builder.instance(template, name, valuesFor(topology)));
  const plane = controlPlaneGroup(builder, upgradePlan.controlPlane);
  const controlPlane = underShim(plane.holder);
  const groups = [
    { ...plane, holder: controlPlane },
    ...[...upgradePlan.workers].map(([worker, versionStep]) =>
      workerGroup(builder, worker, workerClassOf(clusterClass, worker) as WorkerClass, versionStep),
    ),
  ];

  const desired = [...(shim ? [shim] : []), infrastructure, ...groups.flatMap(dueNow)];
  const [clash] = repeated(desired.map((object) => describeRef(refOf(object))));
  if (clash)
    throw invalidObject(clusterClass.object, [`two objects would be ${clash}; put .random in the naming template`]);

  let cluster = withValueAt(topology.cluster, ["metadata", "labels"], {
    ...topology.cluster.metadata.labels,
    ...builder.labels,
  });
  for (const [path, target] of [
    [refPaths.infrastructure, infrastructure],
    [refPaths.controlPlane, controlPlane],
  ] as const) {
    if (!referenceAt(cluster, path)) cluster = withValueAt(cluster, path, referenceTo(target, topology.capiVersion));
  }
  const undesired = undesiredObjects(topology, current, groups, desired);
  return {
    topology,
    clusterClass,
    current,
    cluster,
    shim,
    infrastructure,
    controlPlane,
    groups,
    desired,
    ...undesired,
  };
}

/** Defaults and validates, as Cluster API's webhooks would. */
function admit(observed: ObservedTopology): { topology: Topology; clusterClass: ClusterClass; current: CurrentState } {
  const declared = readTopology(observed.cluster);
  const { clusterClass } = observed;
  if (!clusterClass) throw new Problem("ClassNotFound", `there is no ClusterClass ${fullName(declared.classRef)}`);
  const topology = readTopology(withStoredDefaults(declared, clusterClass));
  const refuse = (errors: readonly string[]): void => {
    if (errors.length > 0) throw invalidObject(observed.cluster, errors);
  };
  refuse(clusterErrors(topology, clusterClass));
  const current = findCurrent(topology, clusterClass, observed.objects);
  refuse([...compatibilityErrors(topology, clusterClass, current), ...versionErrors(topology, clusterClass, current)]);
  return { topology, clusterClass, current };
}

/** Changing what waits for its upgrade would replace its machines twice. Only its health check is kept up. */
function dueNow({ holder, sources, healthChecks, live, wait }: MachineGroup): readonly KubeObject[] {
  if (!wait) return [...sources, holder, ...healthChecks];
  return live && !live.metadata.deletionTimestamp ? healthChecks : [];
}

function shimFor(topology: Topology, current: CurrentState): KubeObject | undefined {
  const { cluster } = topology;
  const { name, namespace } = shimRefOf(topology);
  const both = [current.infrastructure, current.controlPlane];
  const isOwned = (object: KubeObject | undefined): boolean =>
    object?.metadata.ownerReferences?.some((owner) => owner.kind === cluster.kind && owner.name === topology.name) ??
    false;
  const isNeeded = both.includes(undefined) || (current.find(shimRefOf(topology)) && !both.every(isOwned));
  if (!isNeeded) return undefined;
  const metadata = { name, namespace, ownerReferences: ownedBy(cluster) };
  return { apiVersion: "v1", kind: "Secret", metadata, type: clusterSecretType };
}

/** The provider fills the endpoint in, and a template's blank one would undo that. */
function withoutBlankEndpoint(object: KubeObject): KubeObject {
  const path = ["spec", "controlPlaneEndpoint"];
  const declared = Object.entries(valueAt(object, path) ?? {}).filter(([, value]) => value);
  return withValueAt(object, path, declared.length > 0 ? Object.fromEntries(declared) : undefined);
}

function undesiredObjects(
  topology: Topology,
  current: CurrentState,
  groups: readonly MachineGroup[],
  desired: readonly KubeObject[],
): Pick<TopologyDecision, "deleted" | "retained" | "inUse"> {
  const holders = [current.controlPlane ?? [], current.workers.map(({ object }) => object)].flat();
  const waiting = groups.flatMap(({ live, wait }) => (live && wait ? [live] : []));
  const awaited = groups.flatMap(({ holder, sources, wait }) => (wait ? [holder, ...sources] : []));
  const keysOf = (refs: readonly ObjectRef[]): Set<string> => new Set(refs.map(refKey));
  const staying = keysOf([...desired.map(refOf), ...waiting.map(refOf), ...waiting.flatMap(machineSourcesOf)]);
  const ofMachineSets = current.machineSets.flatMap(machineSourcesOf);
  const stillRead = keysOf(ofMachineSets);

  const attached = [...holders.flatMap(machineSourcesOf), shimRefOf(topology)].flatMap(
    (ref) => current.find(ref) ?? [],
  );
  const undesired = [...holders, ...attached, ...current.healthChecks].filter(
    (object) => !staying.has(keyOf(object)) && !object.metadata.deletionTimestamp,
  );
  return {
    deleted: undesired.filter((object) => !stillRead.has(keyOf(object))),
    retained: undesired.filter((object) => stillRead.has(keyOf(object))),
    inUse: keysOf([...awaited.map(refOf), ...holders.flatMap(machineSourcesOf), ...ofMachineSets]),
  };
}
