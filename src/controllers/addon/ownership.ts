import { controllerReference, fullName, type OwnerReference } from "../../api/object.ts";
import { type ClusterManagementAddOn, clusterManagementAddOns } from "../../api/placement/cluster-management-add-on.ts";
import { type ManagedClusterAddOn, managedClusterAddOns } from "../../api/placement/managed-cluster-add-on.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";

/** An add-on's owners with its definition among them. Undefined if it already is. */
export function withOwner(
  owners: readonly OwnerReference[],
  definition: ClusterManagementAddOn,
): OwnerReference[] | undefined {
  const reference = controllerReference(definition);
  if (owners.some(({ uid }) => uid === reference.uid)) return undefined;
  const others = owners.filter(({ kind, name }) => kind !== reference.kind || name !== reference.name);
  // An object may have only one controller.
  return [...others, { ...reference, controller: !others.some(({ controller }) => controller) }];
}

/** Makes each ClusterManagementAddOn the owner of the add-ons of its name, so that they go when it does. */
export class AddOnOwnershipController extends LoopController {
  readonly #addOns: Informer<ManagedClusterAddOn>;
  readonly #definitions: Informer<ClusterManagementAddOn>;

  constructor(cluster: Cluster) {
    super(cluster, "add-on-ownership");
    this.#addOns = this.loop.watchPrimary(managedClusterAddOns);
    this.#definitions = this.loop.watch(clusterManagementAddOns, (before, after, name) => {
      if (!after || before?.metadata.uid === after.metadata.uid) return [];
      return this.#addOns.items().flatMap(({ metadata }) => (metadata.name === name ? [fullName(metadata)] : []));
    });
  }

  protected async reconcile(key: string): Promise<undefined> {
    const metadata = this.#addOns.get(key)?.metadata;
    const definition = metadata && this.#definitions.get(metadata.name);
    if (!definition || definition.metadata.deletionTimestamp || metadata.deletionTimestamp) return;
    const ownerReferences = withOwner(metadata.ownerReferences ?? [], definition);
    if (!ownerReferences) return;

    const { client } = this.cluster;
    // Naming an owner that has just gone would have the garbage collector delete the add-on.
    const current = (await client.get(clusterManagementAddOns, definition.metadata))?.metadata;
    if (!current || current.uid !== definition.metadata.uid || current.deletionTimestamp) return;
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, ownerReferences } };
    const stored = await client.patch(managedClusterAddOns, metadata, patch).catch(ignoreNotFound);
    if (stored) this.#addOns.assume(stored);
  }
}
