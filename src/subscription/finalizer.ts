import { finalizers } from "../api/keys.ts";
import { type Subscription, subscriptions } from "../api/subscription.ts";
import { setFinalizer as patchFinalizer } from "../kube/finalizers.ts";
import type { Context } from "./context.ts";

export function hasFinalizer({ metadata }: Subscription): boolean {
  return metadata.finalizers?.includes(finalizers.prune) ?? false;
}

export async function setFinalizer(context: Context, subscription: Subscription, present: boolean): Promise<void> {
  const stored = await patchFinalizer(context.cluster.client, subscriptions, subscription, finalizers.prune, present);
  if (present && stored !== subscription) context.assume(stored);
}
