import { type KubeObject, typeMeta } from "../api/object.ts";
import { type Subscription, type SubscriptionState, subscriptions } from "../api/subscription.ts";
import { type SubscriptionStatus, subscriptionStatuses } from "../api/subscription-status.ts";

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

/** The Subscription with the status that it would have on our CRD. */
export function withWholeStatus(subscription: Subscription, details: SubscriptionStatus | undefined): Subscription {
  const { metadata, status } = subscription;
  const text = details?.metadata.annotations?.[annotation];
  const isOwn = details?.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid);
  if (!text || !isOwn || !hasLostFields(status)) return subscription;
  try {
    const copy: SubscriptionState = JSON.parse(text);
    // The copy is written second. While it lags it answers nothing.
    const isCurrent =
      copy.phase === status?.phase && copy.message === status?.message && copy.reason === status?.reason;
    return isCurrent ? { ...subscription, status: { ...status, ...copy } } : subscription;
  } catch {
    return subscription;
  }
}
