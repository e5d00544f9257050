import { isDeepStrictEqual } from "node:util";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { fullName, groupKind, type KubeObject, type ObjectRef, refKey, refOf } from "../../api/object.ts";
import { clusterApiGroup, isTopologyOwned, topologyManagers } from "../../api/topology/keys.ts";
import type { ComputedObjects, ComputedSync } from "../../apply/computed-objects.ts";
import type { Policy } from "../../apply/policy.ts";
import { isFailure, type SyncResult } from "../../apply/result.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { decideTopology, type TopologyDecision } from "./decision/decide.ts";
import { refPaths } from "./decision/references.ts";
import type { KindWatch } from "./sources/cached-objects.ts";
import { FetchedObjects } from "./sources/fetched-objects.ts";
import { observe } from "./sources/observe.ts";

/** Carries a decision out, in an order in which nothing ever refers to what is not there. */
export async function applyDecision(
  cluster: Cluster,
  objects: ComputedObjects,
  decision: TopologyDecision,
  signal: AbortSignal,
): Promise<{ result: SyncResult; isComplete: boolean }> {
  const { shim, current, desired, groups, topology } = decision;
  const isNew = (object: KubeObject): boolean => !current.find(refOf(object));
  const sync = (list: readonly KubeObject[], how: ComputedSync): Promise<SyncResult> =>
    objects.sync(fullName(topology), [...list], { ...how, policy: policyFor(decision) }, signal);

  // The objects that the shim is to own need its UID, which the next pass has.
  if (shim && isNew(shim)) return { result: await sync([shim], { prune: false }), isComplete: false };

  const newSources = groups.flatMap(({ sources, wait }) => (wait ? [] : sources.filter(isNew)));
  if (newSources.length > 0) {
    const result = await sync(newSources, { prune: false });
    if (result.outcomes.some(({ verdict }) => isFailure(verdict))) return { result, isComplete: false };
  }
  const result = await sync(desired, { prune: true, findKept: (refs) => findKept(cluster, decision, refs) });
  return { result, isComplete: true };
}

function policyFor({ current, topology, shim }: TopologyDecision): Partial<Policy> {
  return {
    place: (_object, { namespaced, kind }) =>
      namespaced
        ? { namespace: topology.namespace }
        : { refusal: `${kind} is cluster-scoped, so a class cannot create it` },
    async refuseTakeover({ ref }, { owner }) {
      const live = current.find(ref);
      const isPart = live && (isTopologyOwned(live) || (shim && refKey(ref) === refKey(refOf(shim))));
      return isPart ? undefined : `it exists already, ${owner ? `and belongs to ${owner}` : "outside this topology"}`;
    },
  };
}

/** The cache may be behind, so nothing is deleted that a second decision, on fresh reads, would keep. */
async function findKept(
  cluster: Cluster,
  decision: TopologyDecision,
  refs: readonly ObjectRef[],
): Promise<Map<string, string>> {
  let kept = refs.filter((ref) => isNeeded(decision, ref));
  if (kept.length < refs.length) {
    const source = new FetchedObjects(cluster);
    const stored = await source.get({ ...refOf(decision.cluster), version: decision.topology.capiVersion });
    const fresh = stored && decideTopology(await observe(source, stored));
    kept = refs.filter((ref) => !fresh || isNeeded(decision, ref) || isNeeded(fresh, ref));
  }
  return new Map(kept.map((ref) => [refKey(ref), "kept while it is in use"]));
}

function isNeeded(
  { inUse, desired, deleted, infrastructure, controlPlane }: TopologyDecision,
  ref: ObjectRef,
): boolean {
  const isAmong = (objects: readonly KubeObject[]): boolean =>
    objects.some((object) => refKey(refOf(object)) === refKey(ref));
  if (inUse.has(refKey(ref)) || isAmong(desired)) return true;
  // An object that lost its labels is merely not found, which does not mean that the topology dropped it.
  if (ref.group === clusterApiGroup) return !isAmong(deleted);
  return [infrastructure, controlPlane].some((object) => groupKind(refOf(object)) === groupKind(ref));
}

/** Stores defaults and labels in the Cluster, and the references whose targets now exist. Returns it as stored. */
export async function completeCluster(
  { client }: Cluster,
  { resource, cache }: KindWatch,
  declared: KubeObject,
  decision: TopologyDecision,
  { outcomes }: SyncResult,
): Promise<KubeObject> {
  const exists = (object: KubeObject): boolean =>
    outcomes.some(({ ref, verdict }) => refKey(ref) === refKey(refOf(object)) && !isFailure(verdict));
  const paths = [
    ["metadata", "labels"],
    ["spec", "topology"],
    ...(exists(decision.infrastructure) ? [refPaths.infrastructure] : []),
    ...(exists(decision.controlPlane) ? [refPaths.controlPlane] : []),
  ].filter((path) => !isDeepStrictEqual(valueAt(declared, path), valueAt(decision.cluster, path)));
  if (paths.length === 0) return declared;

  const { uid, resourceVersion } = declared.metadata;
  const patch = paths.reduce((sum, path) => withValueAt(sum, path, valueAt(decision.cluster, path)), {
    metadata: { uid, resourceVersion },
  });
  return cache.assume(
    await client.patch<KubeObject>(resource, declared.metadata, patch, { manager: topologyManagers.ours }),
  );
}
