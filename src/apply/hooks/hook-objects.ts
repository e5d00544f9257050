import { withValueAt } from "../../api/field-path.ts";
import type { InventoryEntry } from "../../api/inventory.ts";
import { type KubeObject, refKey } from "../../api/object.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { ignoreNotFound } from "../../kube/errors.ts";
import { DryRunClient } from "../dry-run.ts";
import { pendingEntry } from "../inventory/store.ts";
import { type LiveObject, summarize } from "../live/live-object.ts";
import type { Declared } from "../rules/declaration.ts";
import { isGuarded, isGuardedKind } from "../rules/deletion-order.ts";
import { ignoresHealth } from "../rules/health.ts";
import { isHook } from "../rules/health-checks.ts";
import { decideRemoval, soleOwnerFacts } from "../rules/removal.ts";
import { deleteObject, logDeletion } from "../sync/delete.ts";
import { type ReleaseContext, readLive } from "./find-release.ts";
import { ttlPath } from "./hook.ts";

/** The writes that end a hook's life. None touches an object that pruning would spare, or hold for approval. */

export interface HookObject {
  readonly entry: InventoryEntry;
  readonly resource: ServedResource;
  readonly live: LiveObject;
}

/** Undefined if the object is gone, or is not the owner's to delete. */
export async function findDeletable(context: ReleaseContext, key: string): Promise<HookObject | undefined> {
  const { cluster, policy, inventory } = context;
  const entry = inventory.get(key);
  if (!entry || policy.refuseDeletion(entry)) return undefined;
  const resource = await cluster.discovery.findAnyVersion(entry.group, entry.kind, entry.version);
  const object = resource && (await policy.client.get<KubeObject>(resource, entry));
  const live = object && summarize(object, false);
  if (!live) inventory.delete(key);
  const isDeletable = decideRemoval(soleOwnerFacts(entry, live, policy.owner)) === "delete";
  const deletion = { ref: entry, isGuarded: live?.isGuarded || isGuardedKind(entry, policy.guardedKinds) };
  return resource && live && isDeletable && !isGuarded(deletion) ? { entry, resource, live } : undefined;
}

/** A finished hook of the declared name that no one owns. Undefined if the owner could not adopt and then prune it. */
export async function findLeftover(context: ReleaseContext, declared: Declared): Promise<HookObject | undefined> {
  const { policy } = context;
  const object = await readLive(context, declared);
  if (!object || !isHook(object) || object.metadata.ownerReferences?.length) return undefined;
  const live = summarize(object, false);
  const entry = pendingEntry(declared);
  const isFinished = !ignoresHealth(object) && (live.health.state === "Healthy" || live.health.state === "Failed");
  const isSpared = live.doNotDelete || live.isGuarded || isGuardedKind(entry, policy.guardedKinds);
  if (!isFinished || isSpared || live.owner || policy.refuseDeletion(entry)) return undefined;
  return (await policy.refuseTakeover(declared, live)) ? undefined : { entry, resource: declared.resource, live };
}

export async function deleteHook(context: ReleaseContext, { entry, resource, live }: HookObject): Promise<void> {
  const { client, owner, context: logged = { subscription: owner } } = context.policy;
  await deleteObject(client, resource, { ref: entry }, live, undefined);
  if (!(client instanceof DryRunClient))
    logDeletion(context.cluster.log, entry, logged, undefined, "deleted a hook that has run");
  context.inventory.delete(refKey(entry));
}

/** Gives a Job the time to live that was withheld, after which Kubernetes deletes it. */
export async function expire(
  context: ReleaseContext,
  { entry, resource, live }: HookObject,
  ttl: unknown,
): Promise<void> {
  const patch = withValueAt({ metadata: { uid: live.uid } }, ttlPath, ttl);
  await context.policy.client.patch(resource, entry, patch, { metadataOnly: true }).catch(ignoreNotFound);
}
