import { valueAt } from "../field-path.ts";
import { type KubeObject, type OwnerReference, splitApiVersion } from "../object.ts";

/** The names that Cluster API gives to things. Its CRDs come with it, and fleetsync installs none. */

export const clusterApiGroup = "cluster.x-k8s.io";

/** Without a version, since that depends on what the hub serves. */
export const clusterApiClusters = { group: clusterApiGroup, kind: "Cluster" };
export const clusterClasses = { group: clusterApiGroup, kind: "ClusterClass" };
const core = `${clusterApiGroup}/`;
const topology = `topology.${clusterApiGroup}/`;

export const topologyLabels = {
  clusterName: `${core}cluster-name`,
  controlPlane: `${core}control-plane`,
  machinePool: `${core}pool-name`,
  owned: `${topology}owned`,
  deploymentName: `${topology}deployment-name`,
  poolName: `${topology}pool-name`,
} as const;

export const topologyAnnotations = {
  paused: `${core}paused`,
  clonedFromName: `${core}cloned-from-name`,
  clonedFromKind: `${core}cloned-from-groupkind`,
  autoscalerMin: `${core}cluster-api-autoscaler-node-group-min-size`,
  autoscalerMax: `${core}cluster-api-autoscaler-node-group-max-size`,
  deferUpgrade: `${topology}defer-upgrade`,
  holdUpgrades: `${topology}hold-upgrade-sequence`,
  upgradeConcurrency: `${topology}upgrade-concurrency`,
  skipVersionCheck: `unsafe.${topology}disable-update-version-check`,
  skipClassCheck: `unsafe.${topology}disable-update-class-name-check`,
  /** On a template that fleetsync cloned: a hash of its content. */
  contentDigest: "fleetsync.io/content-digest",
} as const;

export const clusterSecretType = `${core}secret`;

export const topologyManagers = {
  clusterApi: "capi-topology",
  /** Writes to the Cluster itself, which is usually a Subscription's. */
  ours: "fleetsync-topology",
} as const;

/** On a Cluster, and on all that its topology makes. */
export function topologyOwnedLabels(clusterName: string): Record<string, string> {
  return { [topologyLabels.clusterName]: clusterName, [topologyLabels.owned]: "" };
}

export function isClusterApi(object: KubeObject, kind: string): boolean {
  return object.kind === kind && splitApiVersion(object.apiVersion).group === clusterApiGroup;
}

export function isPausedInClusterApi(object: KubeObject): boolean {
  const isAnnotated = object.metadata.annotations?.[topologyAnnotations.paused] !== undefined;
  return isAnnotated || valueAt(object, ["spec", "paused"]) === true;
}

/** An owner that a plan has yet to create has no UID. */
export function ownedBy({ apiVersion, kind, metadata }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "" }];
}

/** Whether a topology controller made this object. The Cluster bears the same label, but is its author's. */
export function isTopologyOwned(object: KubeObject): boolean {
  return object.metadata.labels?.[topologyLabels.owned] !== undefined && !isClusterApi(object, "Cluster");
}

/** A provider's template. Kubernetes' own kinds are never one, so a class cannot have us create, say, Pods. */
export function isTemplateType({ apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
  const { group } = splitApiVersion(apiVersion);
  return /.Template$/.test(kind) && group.includes(".") && !group.endsWith(".k8s.io");
}

/** Cluster API stores every version with a leading `v`. */
export function withLeadingV(version: string): string {
  return version.startsWith("v") ? version : `v${version}`;
}

/** A v1beta1 condition has no `observedGeneration`, so our topology controller ends the message with it. */
export function withGeneration(message: string, { metadata }: KubeObject): string {
  return `${message} (generation ${metadata.generation})`;
}

export function generationIn(message: unknown): string | undefined {
  return / \(generation (\d+)\)$/.exec(String(message))?.[1];
}
