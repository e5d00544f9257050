import type { ConditionUpdate } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import {
  type ManagedClusterSet,
  type ManagedClusterSetBinding,
  managedClusterSetBindings,
  managedClusterSets,
} from "../../api/placement/cluster-set.ts";
import { boundSets } from "../../api/placement/membership.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";

const bound: ConditionUpdate = { type: "Bound", status: "True", reason: "ClusterSetBound", message: "" };
const unbound: ConditionUpdate = { type: "Bound", status: "False", reason: "ClusterSetNotFound", message: "" };

/** Reports whether each binding's set exists. */
export class BindingController extends LoopController {
  readonly #bindings: Informer<ManagedClusterSetBinding>;
  readonly #sets: Informer<ManagedClusterSet>;

  constructor(cluster: Cluster) {
    super(cluster, "cluster-set-bindings");
    this.#bindings = this.loop.watchPrimary(managedClusterSetBindings);
    this.#sets = this.loop.watch(managedClusterSets, (before, after, name) => {
      if (before && after) return [];
      return this.#bindings
        .items()
        .flatMap(({ metadata, spec }) => (spec?.clusterSet === name ? [fullName(metadata)] : []));
    });
  }

  protected async reconcile(key: string): Promise<undefined> {
    const binding = this.#bindings.get(key);
    if (!binding) return;
    const conditions = [boundSets([binding], (name) => this.#sets.get(name)).size > 0 ? bound : unbound];
    await updateStatus(this.cluster, { resource: managedClusterSetBindings, cache: this.#bindings }, binding, {
      conditions,
    });
  }
}
