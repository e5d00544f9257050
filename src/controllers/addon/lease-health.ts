import { type Lease, leases } from "../../api/builtin.ts";
import type { ConditionUpdate } from "../../api/conditions.ts";
import {
  addOnNamespace,
  type ManagedClusterAddOn,
  managedClusterAddOns,
} from "../../api/placement/managed-cluster-add-on.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";

const leaseGrace = 300_000;

export function availability(name: string, lease: Lease | undefined, now: number): ConditionUpdate {
  const type = "Available";
  if (!lease) {
    const message = `The status of ${name} add-on is unknown.`;
    return { type, status: "Unknown", reason: "ManagedClusterAddOnLeaseNotFound", message };
  }
  // A lease that was never renewed counts as expired.
  return now < Date.parse(lease.spec?.renewTime ?? "") + leaseGrace
    ? { type, status: "True", reason: "ManagedClusterAddOnLeaseUpdated", message: `${name} add-on is available.` }
    : {
        type,
        status: "False",
        reason: "ManagedClusterAddOnLeaseUpdateStopped",
        message: `${name} add-on is not available.`,
      };
}

/** On the agent: reports each add-on's health to the hub, from the lease that the add-on renews on this cluster. */
export class AddOnLeaseController extends LoopController {
  readonly #spoke: Cluster;
  readonly #interval: number;
  readonly #addOns: Informer<ManagedClusterAddOn>;

  constructor(sides: { hub: Cluster; spoke: Cluster; clusterName: string }, interval = 30_000) {
    super(sides.hub, "add-on-leases");
    this.#spoke = sides.spoke;
    this.#interval = interval;
    // Changes to conditions are ignored. The hub overwrites them while this cluster's lease is expired, and the two
    // would race.
    const probe = (addOn: ManagedClusterAddOn): string =>
      `${addOn.metadata.uid} ${addOnNamespace(addOn)} ${addOn.status?.healthCheck?.mode}`;
    this.#addOns = this.loop.watchPrimary(managedClusterAddOns, (before, after) => probe(before) !== probe(after), {
      namespace: sides.clusterName,
    });
  }

  protected async reconcile(key: string): Promise<number | undefined> {
    const addOn = this.#addOns.get(key);
    if (!addOn || addOn.status?.healthCheck?.mode === "Customized") return undefined;
    const { client, clock } = this.#spoke;
    const { name } = addOn.metadata;
    const lease = await client.get(leases, { namespace: addOnNamespace(addOn), name });
    const conditions = [availability(name, lease, clock.now())];
    await updateStatus(this.cluster, { resource: managedClusterAddOns, cache: this.#addOns }, addOn, { conditions });
    return this.cluster.clock.now() + this.#interval;
  }
}
