import { groupBy } from "../../api/collections.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { PruneResult } from "../result.ts";
import { stageOf } from "../rules/kinds.ts";
import { findSurvivor, isContainer } from "../sync/containers.ts";
import { attemptRemoval, type Pass, writeConcurrency } from "../sync/pass.ts";
import { decideParting } from "./decide.ts";
import type { Sharing } from "./sharing.ts";
import { setHeld } from "./write.ts";

const attempts = 5;

/** Parts with each undeclared object on its own, in reverse order. A deleted one stays in the ledger until it is gone. */
export async function pruneShared(
  pass: Pass,
  declared: ReadonlyMap<string, unknown>,
  sharing: Sharing,
): Promise<PruneResult> {
  const { cluster, policy, inventory, retries, signal } = pass;
  const { holder, deleteClient } = sharing;
  const deleted: ObjectRef[] = [];
  const lingering: ObjectRef[] = [];
  const kept: { ref: ObjectRef; why: string }[] = [];
  const failed: { ref: ObjectRef; message: string }[] = [];

  const part = async (entry: InventoryEntry): Promise<void> => {
    const key = refKey(entry);
    const resource = await cluster.discovery.findAnyVersion(entry.group, entry.kind, entry.version);
    if (!resource) return inventory.delete(key); // Its objects went with its CRD.
    const fate = sharing.deletionPolicyOf(entry, resource);
    if (fate === "retain") return;
    const view = await pass.view(resource);
    pass.follow(key);

    for (let conflicts = 0; ; ) {
      const object = await deleteClient.get<KubeObject>(resource, entry);
      const step = decideParting(entry, object && view.summarize(object), holder, fate);
      if (!object || step === "forget") return inventory.delete(key);
      if (step === "await") {
        // One that OCM's agent applied lacks our label, so no watch will tell of its going.
        retries.wakeAt(cluster.clock.now() + (view.get(entry) ? 60_000 : 2000));
        return void lingering.push(entry);
      }
      const survivor =
        step === "delete" &&
        isContainer(entry) &&
        (await findSurvivor(cluster, entry, policy.owner, new Set(deleted.map(refKey))));
      try {
        if (step === "release" || survivor) {
          await setHeld(deleteClient, resource, object, holder, { held: false, watched: false });
          if (survivor) kept.push({ ref: entry, why: `kept, as deleting it would delete ${survivor}` });
          return inventory.delete(key);
        }
        const { uid, resourceVersion } = object.metadata;
        await deleteClient.delete(resource, entry, { uid, resourceVersion });
        deleted.push(entry);
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
      if (++conflicts === attempts) throw new Error("it keeps changing");
    }
  };

  const undeclared = [...inventory.entries()].flatMap(([key, entry]) => (declared.has(key) ? [] : [entry]));
  for (const [, entries] of [...groupBy(undeclared, stageOf)].sort(([a], [b]) => b - a)) {
    const attempt = async (entry: InventoryEntry): Promise<void> => {
      const message = await attemptRemoval(pass, entry, () => part(entry));
      if (message) failed.push({ ref: entry, message });
    };
    await forEachConcurrently(entries, writeConcurrency, attempt, signal);
    signal.throwIfAborted();
  }
  return { deleted, lingering, kept, failed };
}
