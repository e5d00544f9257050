import type { InventoryOwner } from "../../api/inventory.ts";
import { annotations, labels } from "../../api/keys.ts";
import { fullName, type KubeObject } from "../../api/object.ts";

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

/** With `mergeandown` or `replace`, a trusted Subscription takes objects from others. */
export type ReconcileOption = "merge" | "mergeandown" | "replace";

export function reconcileOptionOf(stated: Record<string, string> | undefined): ReconcileOption | undefined {
  const text = stated?.[annotations.reconcileOption]?.toLowerCase() || "merge";
  return text === "merge" || text === "mergeandown" || text === "replace" ? text : undefined;
}

/** What is known of the Subscription whose mark an object bears. */
export type CurrentOwner =
  | { readonly state: "none" }
  | { readonly state: "controller"; readonly mark: string }
  | { readonly state: "gone"; readonly namespace: string }
  | {
      readonly state: "active" | "paused";
      readonly namespace: string;
      readonly name: string;
      readonly declares: boolean;
    };

/** The Subscription that wants an object which already exists. */
export interface Claim {
  readonly namespace: string;
  readonly trusted: boolean;
  readonly clusterScoped: boolean;
  /** The claimant's reconcile-option takes objects from others, and the current owner's does not. */
  readonly overrules: boolean;
  /** Set for plain ManifestWorks, whose agent goes on applying what a paused Subscription sent. */
  readonly ignoresPause?: boolean;
}

/** The rule of one owner: why a Subscription may not take an existing object. Undefined if it may. */
export function refuseClaim(claim: Claim, owner: CurrentOwner): string | undefined {
  if (owner.state === "controller") return `fleetsync maintains it for ${owner.mark}; remove its manifest`;
  if (owner.state === "none" || owner.state === "gone") {
    const wasOurNamespaces = owner.state === "gone" && owner.namespace === claim.namespace;
    if (claim.trusted || !claim.clusterScoped || wasOurNamespaces) return undefined;
    return "it already exists, and only a trusted namespace may adopt a cluster-scoped object; delete it, or remove its manifest";
  }
  const yieldsIfPaused = owner.namespace === claim.namespace && !claim.ignoresPause;
  if (!owner.declares || (owner.state === "paused" && yieldsIfPaused) || (claim.trusted && claim.overrules))
    return undefined;
  const orPause = yieldsIfPaused ? `, or label that one ${labels.pause}=true` : "";
  return `it belongs to Subscription ${owner.namespace}/${owner.name}; remove it from one of the two${orPause}`;
}
