import { valueAt, withValueAt } from "../../../api/field-path.ts";
import { labels } from "../../../api/keys.ts";
import {
  fullName,
  groupKind,
  type KubeObject,
  type ObjectRef,
  parseFullName,
  refKey,
  refOf,
  splitApiVersion,
} from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { subscriptions } from "../../../api/subscription.ts";
import { classRefOf, hasTopology } from "../../../api/topology/cluster.ts";
import { readClusterClass } from "../../../api/topology/cluster-class.ts";
import {
  clusterApiClusters,
  clusterClasses,
  isClusterApi,
  isTemplateType,
  isTopologyOwned,
  topologyAnnotations,
} from "../../../api/topology/keys.ts";
import { invalidObject } from "../../../api/topology/parse.ts";
import { mergePatched } from "../../../apply/fields/diff.ts";
import { withHandOffs } from "../../../apply/rules/hand-off.ts";
import { isSubscriptionMark, markOn } from "../../../apply/rules/ownership.ts";
import { forEachConcurrently } from "../../../kube/concurrency.ts";
import { hasStatus } from "../../../kube/errors.ts";
import { ClassCache } from "../decision/class-rules.ts";
import { decideTopology, type TopologyDecision } from "../decision/decide.ts";
import { templateRefOf } from "../decision/references.ts";
import { skipsVersionChecks, versionAt, whyUpgradeUnfinished } from "../decision/upgrade.ts";
import { ListedObjects, type PlanSource } from "../sources/listed-objects.ts";
import { observe } from "../sources/observe.ts";
import { effectOf, type TopologyEffect } from "./effect.ts";

export interface PlanRequest {
  /** New and edited objects, each with its namespace. */
  readonly changed: readonly KubeObject[];
  readonly removed?: readonly ObjectRef[];
  /** The Clusters among them come whole from Git, and are no patches. */
  readonly synced?: boolean;
  /** Plan only the Cluster of this name, or full name. */
  readonly only?: string;
}

export interface TopologyPlan {
  /** Full names, sorted. */
  readonly classes: readonly string[];
  readonly clusters: readonly string[];
  readonly effects: readonly TopologyEffect[];
}

const concurrency = 8;

/** What some changes would do to every Cluster that they reach. Throws a Problem if a class or a template is invalid. */
export async function planTopologies(live: PlanSource, request: PlanRequest): Promise<TopologyPlan> {
  const { removed = [], only } = request;
  const changed: KubeObject[] = [...request.changed];
  await forEachConcurrently([...changed.entries()], concurrency, async ([index, object]) => {
    changed[index] = await asStored(live, object, request.synced);
  });
  const classCache = new ClassCache();
  for (const object of changed) if (isClusterApi(object, "ClusterClass")) classCache.validate(object);
  const after = new ListedObjects(changed, live, removed);

  const touched = [...changed.map(refOf), ...removed];
  const keys = new Set(touched.map(refKey));
  const namespaces = [...new Set(touched.map(({ namespace }) => namespace))];
  const hasTemplates = touched.some(({ kind }) => kind.endsWith("Template"));
  const users = hasTemplates
    ? (await after.all(clusterClasses, namespaces)).filter((object) => usesAny(object, keys))
    : [];
  const classes = new Set(
    [...touched, ...users.map(refOf)].filter((ref) => groupKind(ref) === groupKind(clusterClasses)).map(fullName),
  );

  const isReached = (cluster: KubeObject): boolean => {
    const classRef = classRefOf(cluster);
    return keys.has(refKey(refOf(cluster)))
      ? hasTopology(cluster)
      : classRef !== undefined && classes.has(fullName(classRef));
  };
  const candidates =
    classes.size > 0
      ? await after.all(clusterApiClusters, namespaces)
      : changed.filter((object) => isClusterApi(object, "Cluster"));
  const clusters = candidates
    .filter((cluster) => isReached(cluster) && !cluster.metadata.deletionTimestamp)
    .sort((a, b) => fullName(a.metadata).localeCompare(fullName(b.metadata)));
  const names = clusters.map(({ metadata }) => fullName(metadata));
  const targets = clusters.filter(({ metadata }) => !only || [metadata.name, fullName(metadata)].includes(only));
  if (only && targets.length === 0) {
    throw new Problem("InvalidFlag", `the Cluster "${only}" is not affected (affected: ${names.join(", ") || "none"})`);
  }

  const effects: TopologyEffect[] = [];
  await forEachConcurrently([...targets.entries()], concurrency, async ([index, cluster]) => {
    effects[index] = await planCluster(live, after, cluster, keys.has(refKey(refOf(cluster))), classCache);
  });
  return { classes: [...classes].sort(), clusters: names, effects };
}

function getExisting(live: PlanSource, object: KubeObject): Promise<KubeObject | undefined> {
  return live.get({ ...refOf(object), version: splitApiVersion(object.apiVersion).version });
}

/** A class or a template replaces the live one whole, so that a field left out counts as removed. */
async function asStored(live: PlanSource, declared: KubeObject, synced = false): Promise<KubeObject> {
  const isTemplate = isTemplateType(declared) && !isTopologyOwned(declared);
  if (!isTemplate && !isClusterApi(declared, "Cluster")) return declared;
  const existing = await getExisting(live, declared);
  const owner = existing && markOn(existing);
  const subscription = owner && isSubscriptionMark(owner) ? owner : undefined;
  if (isTemplate) {
    return live.withServerDefaults(
      existing && subscription ? await withInheritedLabels(live, declared, existing, subscription) : declared,
    );
  }
  if (!existing) return declared;

  const path = ["spec", "topology"];
  let cluster = mergePatched(existing, declared) as KubeObject;
  if (synced || subscription)
    cluster = withValueAt(cluster, path, valueAt(withHandOffs(declared, existing, false), path));
  if (hasTopology(existing) && !hasTopology(cluster))
    throw invalidObject(declared, ["spec.topology cannot be removed"]);
  return cluster;
}

/** A file lacks the labels that its Subscription adds, and will add again. */
async function withInheritedLabels(
  live: PlanSource,
  declared: KubeObject,
  existing: KubeObject,
  owner: string,
): Promise<KubeObject> {
  const subscription = await live.get({ ...subscriptions, ...parseFullName(owner) }).catch((error: unknown) => {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  });
  const keys = [labels.app, labels.partOf, ...Object.keys(subscription?.metadata.labels ?? {})];
  const inherited = Object.entries(existing.metadata.labels ?? {}).filter(([key]) => keys.includes(key));
  return withValueAt(declared, ["metadata", "labels"], {
    ...Object.fromEntries(inherited),
    ...declared.metadata.labels,
  });
}

function usesAny(clusterClass: KubeObject, keys: ReadonlySet<string>): boolean {
  try {
    return readClusterClass(clusterClass).templates.some((use) => keys.has(refKey(templateRefOf(use))));
  } catch (error) {
    // Someone else's broken class is no concern of this change.
    if (error instanceof Problem) return false;
    throw error;
  }
}

async function planCluster(
  live: PlanSource,
  after: PlanSource,
  cluster: KubeObject,
  isEdited: boolean,
  classCache: ClassCache,
): Promise<TopologyEffect> {
  const existing = isEdited ? await getExisting(live, cluster) : cluster;
  const earlier = existing && hasTopology(existing) ? await desiredBefore(live, existing, classCache) : [];
  try {
    const decision = decideTopology(await observe(after, cluster, classCache), earlier);
    if (existing) checkEdit(existing, decision);
    // The defaults of an edited Cluster are filled in as it is stored, so they are no change of the controller's.
    return effectOf(decision, isEdited ? decision.topology.cluster : cluster, earlier);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const { namespace = "", name } = cluster.metadata;
    return { cluster: { namespace, name }, changes: [], replacements: [], notes: [], problem: error.message };
  }
}

async function desiredBefore(
  live: PlanSource,
  cluster: KubeObject,
  classCache: ClassCache,
): Promise<readonly KubeObject[]> {
  try {
    const { desired, groups } = decideTopology(await observe(live, cluster, classCache));
    return [...desired, ...groups.flatMap(({ holder, sources, wait }) => (wait ? [holder, ...sources] : []))];
  } catch (error) {
    // The live state may be invalid, and the planned change may be what fixes it.
    if (error instanceof Problem) return [];
    throw error;
  }
}

/** The rules of Cluster API's admission that need the Cluster as it was. */
function checkEdit(before: KubeObject, { topology, current }: TopologyDecision): void {
  const { cluster, version } = topology;
  const { skipClassCheck } = topologyAnnotations;
  if (!hasTopology(before) && cluster.metadata.annotations?.[skipClassCheck] === undefined) {
    throw invalidObject(cluster, [
      `spec.topology can be added to an existing Cluster only with the annotation ${skipClassCheck}`,
    ]);
  }
  const was = versionAt(before, ["spec", "topology", "version"]);
  const running = versionAt(current.controlPlane, ["spec", "version"]);
  if (!was || !running || was === version || was !== running || skipsVersionChecks(topology)) return;
  const why = whyUpgradeUnfinished(topology, current);
  if (why)
    throw invalidObject(cluster, [`spec.topology.version cannot change before the cluster has reached ${was}: ${why}`]);
}
