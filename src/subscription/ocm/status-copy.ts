import { annotations } from "../../api/keys.ts";
import { isOwnedBy, type KubeObject, typeMeta } from "../../api/object.ts";
import { type Subscription, type SubscriptionState, subscriptions } from "../../api/subscription.ts";
import { type SubscriptionStatus, subscriptionStatuses } from "../../api/subscription-status.ts";
import type { KubeClient } from "../../kube/client.ts";
import { capped } from "../held.ts";

/** OCM's own Subscription CRD drops the status fields that are ours. There, the SubscriptionStatus carries a copy. */

const annotation = "fleetsync.io/status";

/** A manager of its own, since the copy is also written when there is no list of objects to write. */
export const copyManager = "fleetsync-status";

export function hasLostFields(status: SubscriptionState | undefined): boolean {
  return status !== undefined && status.observedGeneration === undefined;
}

/** What to apply to the SubscriptionStatus. The long lists stay out. */
export function statusCopy({ metadata }: Subscription, status: SubscriptionState): KubeObject {
  const { name, namespace, uid = "" } = metadata;
  const { statuses: _statuses, heldDeletions: _held, lastUpdateTime: _time, ...copy } = status;
  return {
    ...typeMeta(subscriptionStatuses),
    metadata: {
      name,
      namespace,
      annotations: { [annotation]: JSON.stringify(copy) },
      ownerReferences: [{ ...typeMeta(subscriptions), name, uid }],
    },
  };
}

export function copyIn(
  details: SubscriptionStatus | undefined,
  ownerUid: string | undefined,
): SubscriptionState | undefined {
  const text = details?.metadata.annotations?.[annotation];
  try {
    return text && isOwnedBy(details, ownerUid) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** The Subscription with the status that it would have on our CRD. */
export function withWholeStatus(subscription: Subscription, details: SubscriptionStatus | undefined): Subscription {
  const { metadata, status } = subscription;
  const copy = hasLostFields(status) ? copyIn(details, metadata.uid) : undefined;
  // The copy is written second. While it lags it answers nothing.
  const isCurrent =
    copy && copy.phase === status?.phase && copy.message === status?.message && copy.reason === status?.reason;
  return isCurrent ? { ...subscription, status: { ...status, ...copy } } : subscription;
}

type Held = SubscriptionState["heldDeletions"];

const objectsInCopy = 200;

/** The copy of `status.heldDeletions`, which has an annotation of its own. */
export function heldDeletionsMark(held: Held): Record<string, string> | undefined {
  return held && { [annotations.heldDeletions]: JSON.stringify(capped(held, objectsInCopy)) };
}

export function heldDeletionsIn(details: SubscriptionStatus | undefined): Held {
  const text = details?.metadata.annotations?.[annotations.heldDeletions];
  return text ? JSON.parse(text) : undefined;
}

/** What a Subscription's status lists as held, on either CRD. */
export async function readHeldDeletions(client: KubeClient, { metadata, status }: Subscription): Promise<Held> {
  return hasLostFields(status)
    ? heldDeletionsIn(await client.get(subscriptionStatuses, metadata))
    : status?.heldDeletions;
}
