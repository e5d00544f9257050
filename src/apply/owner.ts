import type { InventoryOwner } from "../api/inventory.ts";
import { annotations } from "../api/keys.ts";
import { fullName, type KubeObject } from "../api/object.ts";

/** A Subscription's mark is `namespace/name`, in OCM's annotation. Any other owner's is `Kind:name`, in our own. */

export function markOf(owner: InventoryOwner): string {
  return owner.kind === "Subscription" ? fullName(owner) : `${owner.kind}:${fullName(owner)}`;
}

export function isSubscriptionMark(mark: string): boolean {
  return !/^[A-Z]\w*:/.test(mark);
}

export function markAnnotation(mark: string): Record<string, string> {
  return { [isSubscriptionMark(mark) ? annotations.hostingSubscription : annotations.owner]: mark };
}

export function markOn({ metadata }: KubeObject): string | undefined {
  return (
    metadata.annotations?.[annotations.owner] || metadata.annotations?.[annotations.hostingSubscription] || undefined
  );
}
