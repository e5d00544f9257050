import type { InventoryEntry } from "../../api/inventory.ts";
import { describeRef, type KubeObject, type ObjectRef, refKey } from "../../api/object.ts";
import { hasStatus } from "../../kube/errors.ts";
import { undeclaredIn } from "../inventory/store.ts";
import type { KeptObject, LingeringObject, PruneResult } from "../result.ts";
import { isContainer } from "../rules/kinds.ts";
import { isSubscriptionMark } from "../rules/ownership.ts";
import { decideRemoval, holderFacts, inDeletionOrder } from "../rules/removal.ts";
import { listContents } from "../sync/containers.ts";
import { deleteObject } from "../sync/delete.ts";
import { awaitDeletion } from "../sync/lingering.ts";
import { attemptRemovals, type Pass } from "../sync/pass.ts";
import type { Sharing } from "./sharing.ts";
import { setHeld } from "./write.ts";

const attempts = 5;

/** Removes each undeclared object, whatever becomes of the others. A deleted one stays in the inventory until it is gone. */
export async function pruneShared(
  pass: Pass,
  declared: ReadonlyMap<string, unknown>,
  sharing: Sharing,
): Promise<PruneResult> {
  const { cluster, policy, inventory, retries } = pass;
  const { holder, deleteClient } = sharing;
  const deleted: ObjectRef[] = [];
  const lingering: LingeringObject[] = [];
  const kept: KeptObject[] = [];
  const failed: { ref: ObjectRef; message: string }[] = [];

  /** The hub cannot see into a container, so no approval of a Subscription's deletion has listed what is in it. */
  const findStaying = async (container: ObjectRef, mark: string | undefined): Promise<string | undefined> => {
    const { mustStay, cascade } = await listContents(cluster, container, policy, new Set(deleted.map(refKey)));
    const unlisted = mark && isSubscriptionMark(mark) ? cascade[0] : undefined;
    return mustStay ?? (unlisted && `${describeRef(unlisted.ref)}, which no approval listed`);
  };

  const remove = async ({ ref: entry }: { ref: InventoryEntry }): Promise<void> => {
    const key = refKey(entry);
    const resource = await cluster.discovery.findAnyVersion(entry.group, entry.kind, entry.version);
    if (!resource) return inventory.delete(key); // Its objects went with its CRD.
    const deletionPolicy = sharing.deletionPolicyOf(entry, resource);
    if (deletionPolicy === "retain") return;
    const view = await pass.view(resource);
    pass.follow(key);

    for (let conflicts = 0; ; ) {
      const object = await deleteClient.get<KubeObject>(resource, entry);
      const live = object && view.summarize(object);
      const step = decideRemoval(holderFacts(entry, live, holder, deletionPolicy === "release"));
      if (!object || step === "forget") return inventory.delete(key);
      if (step === "delete" && live?.deleting) {
        // One that OCM's agent applied lacks our label, so no watch will report its deletion.
        retries.wakeAt(cluster.clock.now() + (view.get(entry) ? 60_000 : 2000));
        return void lingering.push(awaitDeletion(pass, entry, live));
      }
      const content = step === "delete" && isContainer(entry) && (await findStaying(entry, live?.owner));
      try {
        if (step === "release" || content) {
          await setHeld(deleteClient, resource, object, holder, { held: false, watched: false });
          if (content) kept.push({ ref: entry, why: `kept, as deleting it would delete ${content}` });
          return inventory.delete(key);
        }
        await deleteObject(deleteClient, resource, { ref: entry }, object.metadata, undefined);
        cluster.log.info({ owner: policy.owner, subscription: live?.owner, object: describeRef(entry) }, "deleted");
        deleted.push(entry);
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
      if (++conflicts === attempts) throw new Error("it keeps changing");
    }
  };

  for (const batch of inDeletionOrder(undeclaredIn(inventory, declared), (entry) => entry)) {
    const objects = batch.map((ref) => ({ ref }));
    for (const failure of await attemptRemovals(pass, objects, remove)) failed.push(failure);
  }
  return { deleted, lingering, kept, failed };
}
