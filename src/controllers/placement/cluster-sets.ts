import { isDeepStrictEqual } from "node:util";
import type { ConditionUpdate } from "../../api/conditions.ts";
import { type ManagedClusterSet, managedClusterSets } from "../../api/placement/cluster-set.ts";
import { compileMembership, selectorOfSet } from "../../api/placement/membership.ts";
import { asProblem } from "../../api/problem.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { scheduleInterval } from "./scheduling.ts";

function emptyCondition(set: ManagedClusterSet, clusters: readonly ManagedCluster[]): ConditionUpdate {
  const type = "ClusterSetEmpty";
  const { name } = set.metadata;
  try {
    const isMember = compileMembership(name, selectorOfSet(name, set) ?? {});
    const { length } = clusters.filter(({ metadata }) => isMember(metadata.labels));
    return length === 0
      ? { type, status: "True", reason: "NoClusterMatched", message: "No ManagedCluster selected" }
      : { type, status: "False", reason: "ClustersSelected", message: `${length} ManagedClusters selected` };
  } catch (error) {
    const { reason, message } = asProblem(error, "InvalidSelector");
    return { type, status: "Unknown", reason, message };
  }
}

/** Reports how many clusters each set holds. */
export class ClusterSetController extends LoopController {
  readonly #notBefore = new Map<string, number>();
  readonly #sets: Informer<ManagedClusterSet>;
  readonly #clusters: Informer<ManagedCluster>;

  constructor(cluster: Cluster) {
    super(cluster, "cluster-sets");
    this.#sets = this.loop.watchPrimary(managedClusterSets);
    this.#clusters = this.loop.watch(managedClusters, (before, after) => {
      if (before && after && isDeepStrictEqual(before.metadata.labels, after.metadata.labels)) return [];
      const holds = (set: ManagedClusterSet, managed?: ManagedCluster): string =>
        emptyCondition(set, managed ? [managed] : []).status;
      return this.#sets.items().flatMap((set) => (holds(set, before) === holds(set, after) ? [] : [set.metadata.name]));
    });
  }

  protected async reconcile(name: string): Promise<number | undefined> {
    const set = this.#sets.get(name);
    if (!set || set.metadata.deletionTimestamp) return void this.#notBefore.delete(name);
    const now = this.cluster.clock.now();
    if (now < (this.#notBefore.get(name) ?? now)) return this.#notBefore.get(name);
    const clusters = this.#clusters.items();
    this.#notBefore.set(name, now + scheduleInterval(clusters.length));
    const conditions = [emptyCondition(set, clusters)];
    await updateStatus(this.cluster, { resource: managedClusterSets, cache: this.#sets }, set, { conditions });
    return undefined;
  }
}
