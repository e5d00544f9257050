import semver from "semver";
import { groupBy } from "../api/collections.ts";
import { type Condition, findCondition } from "../api/conditions.ts";
import { valueAt } from "../api/field-path.ts";
import { fullName, isRecord, type KubeObject, splitApiVersion } from "../api/object.ts";
import { classRefOf } from "../api/topology/cluster.ts";
import { clusterApiGroup, clusterClasses, topologyLabels } from "../api/topology/keys.ts";
import type { ListServed } from "../kube/served-objects.ts";

/** How a Cluster API cluster is upgraded: by `spec.topology.version`, which its topology controller carries out. */

export interface TopologyParts {
  readonly controlPlane: KubeObject | undefined;
  /** Its MachineDeployments and MachinePools. */
  readonly workers: readonly KubeObject[];
  /** Those that its class lists, and leads through. */
  readonly classVersions: readonly string[];
}

/** By the full name of each Cluster. Nothing is read for a hub that has none. */
export async function readTopologyParts(
  list: ListServed,
  clusters: readonly KubeObject[],
): Promise<Map<string, TopologyParts>> {
  if (clusters.length === 0) return new Map();
  const listOf = (kind: string): Promise<KubeObject[]> => list({ group: clusterApiGroup, kind });
  const [classes, ...workerLists] = await Promise.all([
    list(clusterClasses),
    listOf("MachineDeployment"),
    listOf("MachinePool"),
  ]);
  const workers = groupBy(
    workerLists.flat().filter(({ metadata }) => metadata.labels?.[topologyLabels.owned] !== undefined),
    ({ metadata }) => `${metadata.namespace}/${metadata.labels?.[topologyLabels.clusterName]}`,
  );
  const kinds = new Map(
    clusters
      .flatMap((cluster) => controlPlaneRefOf(cluster) ?? [])
      .map(({ group, kind }) => [`${group}/${kind}`, { group, kind }]),
  );
  const controlPlanes = new Map<string, KubeObject>();
  for (const [type, kind] of kinds)
    for (const each of await list(kind)) controlPlanes.set(`${type}/${fullName(each.metadata)}`, each);

  return new Map(
    clusters.map((cluster) => {
      const [key, ref] = [fullName(cluster.metadata), controlPlaneRefOf(cluster)];
      const parts = {
        controlPlane: ref && controlPlanes.get(`${ref.group}/${ref.kind}/${cluster.metadata.namespace}/${ref.name}`),
        workers: workers.get(key) ?? [],
        classVersions: classVersionsOf(cluster, classes),
      };
      return [key, parts];
    }),
  );
}

export function classVersionsOf(cluster: KubeObject, classes: readonly KubeObject[]): string[] {
  const ref = classRefOf(cluster);
  const clusterClass = ref && classes.find(({ metadata }) => fullName(metadata) === fullName(ref));
  const listed = valueAt(clusterClass, ["spec", "kubernetesVersions"]);
  return Array.isArray(listed) ? listed.flatMap((version) => semver.valid(version) ?? []) : [];
}

function controlPlaneRefOf(cluster: KubeObject): { group: string; kind: string; name: string } | undefined {
  const ref = valueAt(cluster, ["spec", "controlPlaneRef"]);
  if (!isRecord(ref)) return undefined;
  const group = String(ref.apiGroup ?? splitApiVersion(String(ref.apiVersion)).group);
  // The hub may read only this group, which is the one that Cluster API's contract names.
  return group === `controlplane.${clusterApiGroup}`
    ? { group, kind: String(ref.kind), name: String(ref.name) }
    : undefined;
}

function versionAt(object: KubeObject | undefined, ...path: string[]): string | undefined {
  return semver.valid(String(valueAt(object, path))) ?? undefined;
}

export function declaredVersionOf(cluster: KubeObject): string | undefined {
  return versionAt(cluster, "spec", "topology", "version");
}

export function controlPlaneVersionOf({ controlPlane }: TopologyParts): string | undefined {
  return versionAt(controlPlane, "status", "version");
}

export function topologyConditionOf(cluster: KubeObject): Condition | undefined {
  return findCondition(valueAt(cluster, ["status", "conditions"]) as Condition[] | undefined, "TopologyReconciled");
}

/** Undefined once the control plane and every worker run `version`. */
export function whyTopologyBehind(parts: TopologyParts, version: string): string | undefined {
  if (controlPlaneVersionOf(parts) !== version) return `the control plane is not yet at v${version}`;
  const behind = parts.workers.find(
    (worker) => versionAt(worker, "spec", "template", "spec", "version") !== version || isRollingOut(worker),
  );
  return behind && `${behind.kind} ${behind.metadata.name} is not yet at v${version}`;
}

/** Whether a MachineDeployment's or a MachinePool's status shows machines that are old or not ready. */
export function isRollingOut(worker: KubeObject): boolean {
  const status = (field: string): number => Number(valueAt(worker, ["status", field]));
  const counts = ["updatedReplicas", "upToDateReplicas", "readyReplicas"].map(status);
  return (
    status("observedGeneration") < (worker.metadata.generation ?? 0) || counts.some((each) => each < status("replicas"))
  );
}
