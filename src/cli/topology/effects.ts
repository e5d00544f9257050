import { apiVersionOf, type KubeObject, type ObjectRef } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { isClusterApi, isTemplateType } from "../../api/topology/keys.ts";
import type { TopologyEffect } from "../../controllers/topology/plan/effect.ts";
import type { Cluster } from "../../kube/cluster.ts";

export type { TopologyEffect };

/** For JSON and YAML output: keeps the changed fields, and drops the whole objects before and after. */
export function withoutObjects(effect: TopologyEffect): TopologyEffect {
  return { ...effect, changes: effect.changes.map(({ before: _before, after: _after, ...change }) => change) };
}

/** Whether an object can change what a topology makes. */
export function affectsTopology(object: KubeObject): boolean {
  return isClusterApi(object, "Cluster") || isClusterApi(object, "ClusterClass") || isTemplateType(object);
}

/**
 * What a commit would do to Clusters that have a topology, given the objects that it creates or changes, each with its
 * namespace, and those that it deletes. An invalid class or template gives one effect, whose Cluster has no name.
 */
export async function topologyEffects(
  cluster: Cluster,
  changed: readonly KubeObject[],
  removed: readonly ObjectRef[] = [],
): Promise<TopologyEffect[]> {
  const request = {
    changed: changed.filter(affectsTopology),
    removed: removed.filter(({ group, kind, name }) =>
      affectsTopology({ apiVersion: apiVersionOf({ group, version: "v1" }), kind, metadata: { name } }),
    ),
    synced: true,
  };
  if (request.changed.length + request.removed.length === 0) return [];
  const { planTopologies } = await import("../../controllers/topology/plan/plan.ts");
  const { FetchedObjects } = await import("../../controllers/topology/sources/fetched-objects.ts");
  try {
    const { effects } = await planTopologies(new FetchedObjects(cluster), request);
    return effects.filter(({ changes, replacements, problem }) => problem || changes.length + replacements.length > 0);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return [{ cluster: { namespace: "", name: "" }, changes: [], replacements: [], notes: [], problem: error.message }];
  }
}
