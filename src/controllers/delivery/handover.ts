import type { DeliverySpec } from "../../api/delivery.ts";
import { deliveryNameOf } from "../../api/delivery.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { workManager } from "../../api/keys.ts";
import type { KubeObject } from "../../api/object.ts";
import { refKey } from "../../api/object.ts";
import { appliedManifestWorks } from "../../api/work/applied-manifest-work.ts";
import type { AppliedSet } from "../../apply/applied-set.ts";
import { handEntriesTo } from "../../apply/fields/managed-fields.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import { pendingEntry } from "../../apply/inventory/store.ts";
import type { Policy } from "../../apply/policy.ts";
import { deletesItself } from "../../apply/rules/convergence.ts";
import { markOn } from "../../apply/rules/ownership.ts";
import { writeConcurrency } from "../../apply/sync/pass.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import { unpackObjects } from "../../subscription/fleet/bundle/object-list.ts";
import { importMarkedObjects } from "../../subscription/ocm/import-inventory.ts";
import type { StoredDelivery } from "./store.ts";

/** Moves objects between works and a Delivery, in place. */

/**
 * Records the objects that a Subscription's works had, so that those which it no longer declares are pruned under the
 * guard, and so that a Job which has run and deleted itself does not run again.
 */
export async function adoptFromWorks(
  { discovery }: Cluster,
  set: AppliedSet,
  policy: Policy,
  spec: DeliverySpec,
  manifests: readonly Manifest[],
): Promise<void> {
  const { inventory } = set;
  const listed = unpackObjects(spec.adopt).filter((ref) => !inventory.get(refKey(ref)));
  const packages = listed.map(({ note, ...ref }) => ({ ...ref, apiVersion: note.split(" ")[0] }));
  await importMarkedObjects(packages, inventory, policy, discovery);

  const { declared } = await set.locate(manifests, policy);
  for (const ref of listed.filter(({ note }) => note.endsWith(" healthy"))) {
    const job = declared.get(refKey(ref));
    if (job && deletesItself(job))
      inventory.set({ ...pendingEntry(job), ...inventory.get(job.key), digest: job.digest });
  }
  await inventory.save();
}

/** Gives our fields of every object to the works' field manager, so that a field which later leaves Git is removed. */
export async function releaseToWorks(
  { client, discovery }: Cluster,
  inventory: Inventory,
  owner: string,
): Promise<void> {
  const release = async ([, entry]: [string, InventoryEntry]): Promise<void> => {
    const resource = await discovery.findAnyVersion(entry.group, entry.kind, entry.version);
    const object = resource && (await client.get<KubeObject>(resource, entry));
    const managedFields = object && markOn(object) === owner && handEntriesTo(object, workManager);
    if (!resource || !managedFields) return;
    const patch = { metadata: { resourceVersion: object.metadata.resourceVersion, managedFields } };
    await client.patch(resource, entry, patch, { metadataOnly: true });
  };
  await forEachConcurrently([...inventory.entries()], writeConcurrency, release);
}

/**
 * An older agent may have run here since the Deliveries were stored, and applied later revisions by works. A copy whose
 * Subscription has a work on this cluster therefore counts as missing, until the hub offers that spec or a newer one.
 */
export async function suspendReplacedByWorks(
  { client }: Cluster,
  copies: ReadonlyMap<string, StoredDelivery>,
): Promise<Map<string, StoredDelivery>> {
  const applied = copies.size > 0 ? await client.list(appliedManifestWorks) : [];
  // A Subscription's works have the name of its Delivery, and an index.
  const names = new Set(applied.map(({ spec }) => spec?.manifestWorkName.replace(/-\d+$/, "")));
  return new Map(
    Array.from(copies, ([subscription, copy]) => {
      const isReplaced = copy.spec.state === "Active" && names.has(deliveryNameOf(subscription));
      return [subscription, isReplaced ? { ...copy, isMissing: true } : copy];
    }),
  );
}
