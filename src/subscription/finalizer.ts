import { finalizers } from "../api/keys.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { ignoreNotFound } from "../kube/errors.ts";
import type { Context } from "./context.ts";

export function hasFinalizer({ metadata }: Subscription): boolean {
  return metadata.finalizers?.includes(finalizers.prune) ?? false;
}

/** Conditional on the version, since a merge patch replaces the whole list and others may be editing it. */
export async function setFinalizer(context: Context, subscription: Subscription, present: boolean): Promise<void> {
  if (hasFinalizer(subscription) === present) return;
  const { metadata } = subscription;
  const others = (metadata.finalizers ?? []).filter((name) => name !== finalizers.prune);
  const patch = {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      finalizers: present ? [...others, finalizers.prune] : others,
    },
  };
  const patching = context.cluster.client.patch(subscriptions, metadata, patch);
  if (present) context.assume(await patching);
  else await patching.catch(ignoreNotFound);
}
