import { annotations } from "../../api/keys.ts";
import { type KubeObject, splitApiVersion } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { PackageStatus } from "../../api/subscription-status.ts";
import type { Inventory } from "../../apply/inventory/inventory.ts";
import type { Policy } from "../../apply/policy.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { Discovery } from "../../kube/discovery.ts";
import { hasStatus } from "../../kube/errors.ts";

/**
 * Starts an inventory from a list of what was applied before, such as the SubscriptionStatus that OCM's controller
 * left, so that what Git has since dropped is pruned. An entry counts only if the object itself bears the mark.
 */
export async function importMarkedObjects(
  packages: readonly Pick<PackageStatus, "apiVersion" | "kind" | "namespace" | "name">[],
  inventory: Inventory,
  policy: Policy,
  discovery: Discovery,
): Promise<void> {
  await forEachConcurrently(packages, 16, async ({ apiVersion, kind, namespace, name }) => {
    if (!apiVersion || !kind || !name) return;
    const { group, version } = splitApiVersion(apiVersion);
    try {
      const resource = await discovery.findAnyVersion(group, kind, version);
      if (!resource || (resource.namespaced && !namespace)) return;
      const ref = { group, kind, name, namespace: resource.namespaced ? (namespace as string) : "" };
      const object = policy.refuseDeletion(ref) ? undefined : await policy.client.get<KubeObject>(resource, ref);
      if (object?.metadata.annotations?.[annotations.hostingSubscription] !== policy.owner) return;
      inventory.set({ ...ref, version: resource.version, uid: object.metadata.uid });
    } catch (error) {
      const isBadEntry = hasStatus(error, 403) || (error instanceof Problem && error.reason === "InvalidName");
      if (!isBadEntry) throw error;
    }
  });
  if (inventory.size === 0) return;
  inventory.record({ size: inventory.size });
  await inventory.save();
}
