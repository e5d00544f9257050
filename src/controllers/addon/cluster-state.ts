import { isDeepStrictEqual } from "node:util";
import type { ConditionUpdate } from "../../api/conditions.ts";
import { fullName, parseFullName } from "../../api/object.ts";
import { type ManagedClusterAddOn, managedClusterAddOns } from "../../api/placement/managed-cluster-add-on.ts";
import { foreignReason } from "../../api/reasons.ts";
import { clusterCondition, type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { featureLabelChanges } from "./feature-labels.ts";

/** The condition for every add-on of a cluster whose agent has stopped reporting. Undefined while the agent reports. */
function unknownAvailabilityOf(cluster: ManagedCluster): ConditionUpdate | undefined {
  const available = clusterCondition(cluster, "available");
  if (available?.status !== "Unknown") return undefined;
  return { type: "Available", status: "Unknown", reason: foreignReason(available.reason), message: available.message };
}

/** Copies a cluster's Unknown availability to its add-ons, and the add-ons' health to the cluster's labels. */
export class AddOnClusterStateController extends LoopController {
  readonly #clusters: Informer<ManagedCluster>;
  readonly #addOns: Informer<ManagedClusterAddOn>;
  /** Add-ons' full names by cluster, so that one cluster's reconcile does not read the whole fleet's. */
  readonly #keysByCluster = new Map<string, Set<string>>();
  #isIndexed = false;

  constructor(cluster: Cluster) {
    super(cluster, "add-on-cluster-state");
    const visible = (managed: ManagedCluster): unknown[] => [managed.metadata.labels, unknownAvailabilityOf(managed)];
    this.#clusters = this.loop.watchPrimary(
      managedClusters,
      (before, after) => !isDeepStrictEqual(visible(before), visible(after)),
    );
    this.#addOns = this.loop.watch(managedClusterAddOns, (_before, after, key) => {
      this.#index(key, after !== undefined);
      return [parseFullName(key).namespace];
    });
  }

  protected async reconcile(name: string): Promise<undefined> {
    const managed = this.#clusters.get(name);
    if (!managed || managed.metadata.deletionTimestamp) return;
    const unknown = unknownAvailabilityOf(managed);
    if (unknown) {
      const target = { resource: managedClusterAddOns, cache: this.#addOns };
      for (const addOn of this.#addOnsOf(name))
        await updateStatus(this.cluster, target, addOn, { conditions: [unknown] });
    }

    const labels = featureLabelChanges(managed.metadata.labels ?? {}, this.#addOnsOf(name));
    if (Object.keys(labels).length === 0) return;
    const patch = { metadata: { resourceVersion: managed.metadata.resourceVersion, labels } };
    const stored = await this.cluster.client.patch(managedClusters, { name }, patch).catch(ignoreNotFound);
    if (stored) this.#clusters.assume(stored);
  }

  #addOnsOf(cluster: string): ManagedClusterAddOn[] {
    // Watch events arrive only once the loop runs, so add-ons listed before that are indexed here.
    if (!this.#isIndexed) for (const { metadata } of this.#addOns.items()) this.#index(fullName(metadata), true);
    this.#isIndexed = true;
    return [...(this.#keysByCluster.get(cluster) ?? [])].flatMap((key) => this.#addOns.get(key) ?? []);
  }

  #index(key: string, exists: boolean): void {
    const { namespace } = parseFullName(key);
    const keys = this.#keysByCluster.get(namespace) ?? new Set();
    if (exists) keys.add(key);
    else keys.delete(key);
    if (keys.size > 0) this.#keysByCluster.set(namespace, keys);
    else this.#keysByCluster.delete(namespace);
  }
}
