import type { DeletionOrder } from "../api/deletion-order.ts";
import type { Checkpoint } from "../api/inventory.ts";
import type { Destination } from "./destination.ts";
import type { Destroyer } from "./destruction.ts";
import { destructionRecordOf, holdDestruction, newAmong } from "./destruction.ts";
import type { HeldDeletions } from "./held.ts";
import type { Peers } from "./ownership/peers.ts";
import type { SubscriptionRuntime } from "./runtime.ts";
import type { RenderedRevision } from "./source/tracker.ts";

export interface DestructionReview {
  /** The curators that would newly be told to destroy their clusters. */
  readonly added: readonly Destroyer[];
  /** For the inventory, if nothing is held. */
  readonly record: Pick<Checkpoint, "destroying">;
  heldUnder(order: DeletionOrder | undefined): HeldDeletions | undefined;
}

/** Which clusters a revision would destroy. Syncs and plans both ask this. */
export async function reviewDestruction(
  { runtime, peers, destination }: { runtime: SubscriptionRuntime; peers: Peers; destination: Destination },
  rendered: RenderedRevision,
  checkpoint: Checkpoint,
): Promise<DestructionReview> {
  const destroyers = await destination.destroyers(rendered);
  const added = newAmong(destroyers, rendered, checkpoint);
  const [first, second] = added;
  const { revision } = checkpoint;
  // With a Subscription for each cluster, one line of a shared chart destroys only one in each.
  const mayBeShared = first && !second && revision && revision !== rendered.revision;
  const peer = mayBeShared ? await peers.findOtherDestroyer(runtime, first.ref, revision) : undefined;
  return {
    added,
    record: destructionRecordOf(destroyers, rendered),
    heldUnder: (order) => holdDestruction(added, peer, order),
  };
}
