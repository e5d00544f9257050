import { groupKind, type KubeObject } from "../../../api/object.ts";
import { readTopology } from "../../../api/topology/cluster.ts";
import type { TemplateUse } from "../../../api/topology/cluster-class.ts";
import { clusterApiGroup, clusterClasses } from "../../../api/topology/keys.ts";
import { ClassCache } from "../decision/class-rules.ts";
import { shimRefOf } from "../decision/current.ts";
import type { ObservedTopology } from "../decision/decide.ts";
import {
  instanceTypeOf,
  machineSourcesOf,
  type Reference,
  referenceAt,
  refPaths,
  templateRefOf,
  typeOf,
} from "../decision/references.ts";

/** A kind, and the version to read it in if that is served. */
export interface KindChoice {
  readonly group: string;
  readonly kind: string;
  readonly version?: string;
}

/** Files, an API server or a watch cache. A kind that is not served has no objects; any other failure throws. */
export interface ObjectSource {
  get(ref: Reference): Promise<KubeObject | undefined>;
  /** The objects that are labelled with a Cluster's name. */
  byCluster(type: KindChoice, namespace: string, clusterName: string): Promise<KubeObject[]>;
}

const machineKinds = ["MachineDeployment", "MachinePool", "MachineHealthCheck", "MachineSet", "Machine"];

/** Reads all that the decision about one Cluster needs. Throws a Problem if it or its class is malformed. */
export async function observe(
  source: ObjectSource,
  cluster: KubeObject,
  classes = new ClassCache(),
): Promise<ObservedTopology> {
  const topology = readTopology(cluster);
  const { namespace, name, capiVersion } = topology;
  const classObject = await source.get({ ...clusterClasses, version: capiVersion, ...topology.classRef });
  if (!classObject) return { cluster, clusterClass: undefined, objects: [] };
  const clusterClass = classes.validate(classObject);
  const { templates, infrastructure, controlPlane } = clusterClass;

  // In the class's versions, so that like is compared with like.
  const types = templates.flatMap((use) => [typeOf(use), instanceTypeOf(use)]);
  const fetch = async (ref: Reference): Promise<KubeObject[]> => {
    const version = types.find((type) => groupKind(type) === groupKind(ref))?.version ?? ref.version;
    const object = await source.get({ ...ref, version });
    return object ? [object] : [];
  };
  const referredTo = (path: readonly string[], use: TemplateUse): Promise<KubeObject[]> => {
    const ref = referenceAt(cluster, path);
    return ref ? fetch(ref) : source.byCluster(instanceTypeOf(use), namespace, name);
  };
  const holders = await all([
    referredTo(refPaths.infrastructure, infrastructure.template),
    referredTo(refPaths.controlPlane, controlPlane.template),
    ...machineKinds.map((kind) =>
      source.byCluster({ group: clusterApiGroup, kind, version: capiVersion }, namespace, name),
    ),
  ]);
  const sources = holders.filter(({ kind }) => kind !== "MachineSet").flatMap(machineSourcesOf);
  const rest = await all([...templates.map(templateRefOf), ...sources, shimRefOf(topology)].map(fetch));
  return { cluster, clusterClass, objects: [...holders, ...rest] };
}

async function all(reads: Array<Promise<KubeObject[]>>): Promise<KubeObject[]> {
  return (await Promise.all(reads)).flat();
}
