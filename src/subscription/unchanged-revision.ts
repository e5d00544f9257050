import { findCondition } from "../api/conditions.ts";
import type { Checkpoint } from "../api/inventory.ts";
import type { SubscriptionState } from "../api/subscription.ts";
import type { Inventory } from "../apply/inventory/inventory.ts";
import { hasLostFields } from "./ocm/status-copy.ts";
import { contentOf } from "./render/content.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import { type RenderedRevision, revisionInSource, sourceAt } from "./source/rendered-revision.ts";

/**
 * A commit that changes none of a Subscription's objects costs one write, of its status. The inventory moves to the new
 * revision in memory alone, and `status.sameObjectsAs` names the one that is stored. Others may be able to write a
 * status, so its revision is acted on only once it has been rendered and found to have the inventory's objects.
 */

type Runtime = Pick<SubscriptionRuntime, "subscription" | "enforced" | "hasOtherObjects" | "tracker">;

/** Call before the enforced revision is applied to the hub's own cluster. */
export function advanceIfUnchanged(inventory: Inventory, { subscription, enforced, hasOtherObjects }: Runtime): void {
  const { status } = subscription;
  // Objects that fail at present must not make the new revision count as applied.
  const isReady = findCondition(status?.conditions, "Ready")?.status === "True";
  if (enforced && isReady && !hasOtherObjects && !hasLostFields(status)) advance(inventory, enforced);
}

/** Call with each revision that is read. The status' own was accepted before this inventory was loaded. */
export function advanceIfReported(inventory: Inventory, runtime: Runtime, rendered: RenderedRevision): void {
  if (rendered.revision === reportedAhead(inventory.checkpoint, runtime)) advance(inventory, rendered);
}

/** The last revision whose objects all applied, as a status gives it. */
export function appliedRevisionOf(
  { checkpoint, savedCheckpoint: saved }: Inventory,
  runtime: Runtime,
): Pick<SubscriptionState, "revision" | "sameObjectsAs"> {
  const revision = reportedAhead(checkpoint, runtime) ?? checkpoint.revision;
  return { revision, sameObjectsAs: saved?.revision === revision ? undefined : saved?.revision };
}

/** Renders the last good revision again. The status' is tried first, as the cache may have dropped the earlier one. */
export async function restoreLastGood(checkpoint: Checkpoint, runtime: Runtime): Promise<RenderedRevision | undefined> {
  const { source } = checkpoint;
  if (!source) return undefined;
  const reported = isFullyApplied(checkpoint) && reportedAhead(checkpoint, runtime);
  const later = reported && (await runtime.tracker.restore(sourceAt(source, reported)));
  return later && hasSameObjects(checkpoint, later) ? later : runtime.tracker.restore(source);
}

/** The revision that the status says has the objects of the checkpoint's. */
function reportedAhead({ revision }: Checkpoint, { subscription: { status }, enforced }: Runtime): string | undefined {
  const isAhead = revision !== undefined && status?.sameObjectsAs === revision && enforced?.revision !== revision;
  return isAhead ? status?.revision : undefined;
}

function advance(inventory: Inventory, rendered: RenderedRevision): void {
  const { checkpoint } = inventory;
  const { revision, source } = rendered;
  if (checkpoint.change && checkpoint.revision !== revision && hasSameObjects(checkpoint, rendered))
    inventory.recordLazily({ revision, source, change: { ...checkpoint.change, comparedAt: revision } });
}

function hasSameObjects(checkpoint: Checkpoint, { revision, source, rendering }: RenderedRevision): boolean {
  if (!checkpoint.source || !isFullyApplied(checkpoint)) return false;
  const hasSameSpec = sourceAt(checkpoint.source, revision) === source;
  return hasSameSpec && checkpoint.change?.content === contentOf(rendering.manifests);
}

function isFullyApplied({ source, revision }: Checkpoint): boolean {
  return revisionInSource(source) === revision;
}
