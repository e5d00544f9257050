import { isDeepStrictEqual } from "node:util";
import { typeMeta } from "../../api/object.ts";
import { type ManagedClusterSet, managedClusterSets } from "../../api/placement/cluster-set.ts";
import { builtInSets, isKeptByHub } from "../../api/placement/membership.ts";
import { ComputedObjects, describeFailures } from "../../apply/computed-objects.ts";
import type { Pipeline } from "../../apply/pipeline.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";

/** Keeps the sets `default` and `global`: recreates them, and reverts edits to their selectors. */
export class BuiltInSetController extends LoopController {
  readonly #objects: ComputedObjects;

  constructor(cluster: Cluster, pipeline: Pipeline) {
    super(cluster, "built-in-sets");
    this.#objects = new ComputedObjects(cluster, pipeline, "BuiltInSet", (name) => this.loop.add(name));
    for (const name of builtInSets.keys()) this.loop.addAtStart(name);
    const state = (set?: ManagedClusterSet): string =>
      `${set?.metadata.uid} ${set?.metadata.generation} ${isKeptByHub(set)}`;
    this.loop.watch(managedClusterSets, (before, after, name) =>
      builtInSets.has(name) && state(before) !== state(after) ? [name] : [],
    );
  }

  protected async reconcile(name: string, signal: AbortSignal): Promise<number | undefined> {
    const clusterSelector = builtInSets.get(name);
    // Not from the cache: one edit may change the selector and opt out, and the pipeline may see it first.
    const live = await this.cluster.client.get(managedClusterSets, { name });
    const isSomeoneElses =
      live && !this.#objects.owns(name, live) && isDeepStrictEqual(live.spec?.clusterSelector, clusterSelector);
    if (!isKeptByHub(live) || isSomeoneElses) return void this.#objects.release(name);

    const set = { ...typeMeta(managedClusterSets), metadata: { name }, spec: { clusterSelector } };
    const result = await this.#objects.sync(name, [set], { prune: false }, signal);
    const problem = describeFailures(result);
    if (problem) this.cluster.log.warn({ problem }, "built-in cluster set not restored");
    return result.retryAt;
  }
}
