import { annotations } from "../api/keys.ts";
import type { SubscriptionState } from "../api/subscription.ts";
import type { SubscriptionStatus } from "../api/subscription-status.ts";

/** OCM's own Subscription CRD drops `status.heldDeletions`, so the SubscriptionStatus carries a copy as an annotation. */

type Held = SubscriptionState["heldDeletions"];

const objectsInCopy = 200;

export function heldDeletionsMark(held: Held): Record<string, string> | undefined {
  return (
    held && { [annotations.heldDeletions]: JSON.stringify({ ...held, objects: held.objects.slice(0, objectsInCopy) }) }
  );
}

export function heldDeletionsIn(details: SubscriptionStatus | undefined): Held {
  const text = details?.metadata.annotations?.[annotations.heldDeletions];
  return text ? JSON.parse(text) : undefined;
}
