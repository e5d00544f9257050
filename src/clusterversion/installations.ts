import { groupBy } from "../api/collections.ts";
import { findCondition } from "../api/conditions.ts";
import { type ClusterInfo, clusterInfos, deliveryClaim } from "../api/delivery.ts";
import { fullName, type KubeObject } from "../api/object.ts";
import { type HostedCluster, hostedClusters, type NodePool, nodePools } from "../api/provisioning/hypershift.ts";
import { importAnnotations } from "../api/provisioning/import.ts";
import { clusterLabels } from "../api/registration/keys.ts";
import { claimsOf, type ManagedCluster } from "../api/registration/managed-cluster.ts";
import { hasTopology } from "../api/topology/cluster.ts";
import { clusterApiClusters } from "../api/topology/keys.ts";
import { openShiftClaims } from "../api/upgrade/cluster-version.ts";
import type { OpenShiftFacts } from "../api/upgrade/openshift-facts.ts";
import type { ListServed } from "../kube/served-objects.ts";
import { architectureOf, objectionIn, rolloutOf } from "./facts.ts";

/** The objects on the hub that say how clusters were installed, and so by what they are upgraded. */
export interface InstallationObjects {
  readonly infos: readonly ClusterInfo[];
  readonly hosted: readonly HostedCluster[];
  readonly nodePools: readonly NodePool[];
  readonly topologies: readonly KubeObject[];
}

export const noInstallationObjects: InstallationObjects = { infos: [], hosted: [], nodePools: [], topologies: [] };

export interface Installation {
  /** What its agent reports. OCM's own agent reports none. */
  readonly facts: OpenShiftFacts | undefined;
  readonly hosted: HostedCluster | undefined;
  readonly pools: readonly NodePool[];
  /** Its Cluster API Cluster, if that has a topology. */
  readonly topology: KubeObject | undefined;
}

/** A thousand clusters' lists of kinds would be most of the cache. */
export function withoutKinds(info: ClusterInfo): ClusterInfo {
  return { ...info, spec: { ...info.spec, kinds: {} } };
}

export async function readInstallationObjects(list: ListServed): Promise<InstallationObjects> {
  const [infos, hosted, pools, topologies] = await Promise.all([
    list<ClusterInfo>({ ...clusterInfos, trim: withoutKinds }),
    list<HostedCluster>(hostedClusters),
    list<NodePool>(nodePools),
    list(clusterApiClusters),
  ]);
  return { infos, hosted, nodePools: pools, topologies };
}

export function indexInstallations(objects: InstallationObjects): (cluster: ManagedCluster) => Installation {
  const infos = new Map(objects.infos.map((info) => [info.metadata.namespace, info]));
  const hostedByName = groupBy(objects.hosted, ({ metadata }) => metadata.name);
  const pools = poolsByCluster(objects.nodePools);
  const topologies = groupBy(objects.topologies.filter(hasTopology), ({ metadata }) => metadata.name);
  return (cluster) => {
    const { name } = cluster.metadata;
    const id = clusterIdOf(cluster);
    const named = hostedByName.get(name) ?? [];
    const hosted =
      named.find((each) => isTied(cluster, each)) ?? named.find(({ spec }) => id && spec?.clusterID === id);
    return {
      // An agent that has been replaced by OCM's leaves its ClusterInfo behind, but not its claim.
      facts: claimsOf(cluster)[deliveryClaim] ? infos.get(name)?.spec.openshift : undefined,
      hosted,
      pools: (hosted && pools.get(fullName(hosted.metadata))) ?? [],
      topology: topologies.get(name)?.find((each) => isTied(cluster, each)),
    };
  };
}

/** By the full name of each HostedCluster. */
export function poolsByCluster(pools: readonly NodePool[]): Map<string, NodePool[]> {
  return groupBy(pools, ({ metadata, spec }) => `${metadata.namespace}/${spec?.clusterName}`);
}

/** Anyone with a namespace can make an object of a cluster's name, so the name alone ties nothing. */
function isTied({ metadata: { name, annotations = {} } }: ManagedCluster, { metadata }: KubeObject): boolean {
  const isImported = metadata.uid !== undefined && annotations[importAnnotations.imported] === metadata.uid;
  return isImported || metadata.namespace === (annotations[importAnnotations.from] ?? name);
}

/** The cluster's OpenShift version as its claim, or failing that its label, gives it. */
export function knownVersionOf(cluster: ManagedCluster): string | undefined {
  return claimsOf(cluster)[openShiftClaims.version] ?? cluster.metadata.labels?.openshiftVersion;
}

export function clusterIdOf(cluster: ManagedCluster): string | undefined {
  return cluster.metadata.labels?.[clusterLabels.clusterId] ?? claimsOf(cluster)[openShiftClaims.id];
}

/** A hosted cluster's facts. Only its agent, in `guest`, sees its admin gates. */
export function hostedFactsOf(
  { metadata, spec, status }: HostedCluster,
  guest: OpenShiftFacts | undefined,
): OpenShiftFacts {
  const [upgradeable, succeeding] = ["ClusterVersionUpgradeable", "ClusterVersionSucceeding"].map((type) =>
    findCondition(status?.conditions, type),
  );
  const observed = findCondition(status?.conditions, "Progressing")?.observedGeneration ?? metadata.generation;
  const rollout = rolloutOf(status?.version);
  return {
    ...rollout,
    clusterID: spec?.clusterID,
    channel: spec?.channel || undefined,
    upstream: typeof spec?.updateService === "string" ? spec.updateService : undefined,
    isStale: observed !== metadata.generation,
    architecture: architectureOf({ ...status?.version?.desired, image: spec?.release?.image }) ?? guest?.architecture,
    notUpgradeable: upgradeable?.status === "False" ? objectionIn(upgradeable) : undefined,
    failing: succeeding?.status === "False" ? objectionIn(succeeding).message : undefined,
    adminGates: guest && guest.version === rollout.version ? guest.adminGates : [],
  };
}
