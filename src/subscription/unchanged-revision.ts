import type { Checkpoint } from "../api/inventory.ts";
import { digestOf } from "../api/json.ts";
import type { Subscription } from "../api/subscription.ts";
import type { Inventory } from "../apply/inventory/inventory.ts";
import { hasLostFields } from "./ocm/status-copy.ts";
import { contentOf } from "./render/content.ts";
import { type RenderedRevision, revisionInSource, sourceAt } from "./source/rendered-revision.ts";

/**
 * A commit that changes none of a Subscription's objects costs one write, of its status. The inventory moves to the
 * new revision in memory alone, and `status.sameObjectsAs` lets whoever loads the inventory do the same.
 */

/** Call before a revision is applied to the hub's own cluster. */
export function advanceIfUnchanged(inventory: Inventory, { status }: Subscription, rendered: RenderedRevision): void {
  const { checkpoint } = inventory;
  if (checkpoint.revision === rendered.revision || hasLostFields(status)) return;
  const next = checkpointAt(checkpoint, rendered.revision);
  if (next?.source === rendered.source && next.change?.content === contentOf(rendered.rendering.manifests))
    inventory.recordLazily(next);
}

/** The value of `status.sameObjectsAs`. */
export function sameObjectsAs({ checkpoint, savedCheckpoint: saved }: Inventory): string | undefined {
  return saved?.source && saved.source !== checkpoint.source ? digestOf(saved.source) : undefined;
}

/** Call on an inventory that has been loaded. */
export function advanceToStatus(inventory: Inventory, { status }: Subscription): void {
  const { checkpoint } = inventory;
  if (!status?.sameObjectsAs || !status.revision || status.sameObjectsAs !== digestOf(checkpoint.source ?? "")) return;
  const next = checkpointAt(checkpoint, status.revision);
  if (next) inventory.recordLazily(next);
}

/** What changes with a revision of the same objects. Undefined unless the checkpoint's own revision was fully applied. */
function checkpointAt({ source, change, revision: applied }: Checkpoint, revision: string): Checkpoint | undefined {
  if (!source || !change || revisionInSource(source) !== applied) return undefined;
  return { revision, source: sourceAt(source, revision), change: { ...change, comparedAt: revision } };
}
