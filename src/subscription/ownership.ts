import { labels } from "../api/keys.ts";

/** What is known of the Subscription whose mark an object bears. */
export type Holder =
  | { readonly state: "none" }
  | { readonly state: "controller"; readonly mark: string }
  | { readonly state: "gone"; readonly namespace: string }
  | {
      readonly state: "active" | "paused";
      readonly namespace: string;
      readonly name: string;
      readonly declares: boolean;
    };

export interface Claim {
  readonly namespace: string;
  readonly trusted: boolean;
  readonly clusterScoped: boolean;
  /** The claimant's reconcile-option takes objects from others, and the holder's does not. */
  readonly overrules: boolean;
}

/** The rule of one owner: why a Subscription may not take an existing object. Undefined if it may. */
export function refuseClaim(claim: Claim, holder: Holder): string | undefined {
  if (holder.state === "controller") return `fleetsync maintains it for ${holder.mark}; remove its manifest`;
  if (holder.state === "none" || holder.state === "gone") {
    const wasOurNamespaces = holder.state === "gone" && holder.namespace === claim.namespace;
    if (claim.trusted || !claim.clusterScoped || wasOurNamespaces) return undefined;
    return "it already exists, and only a trusted namespace may adopt a cluster-scoped object; delete it, or remove its manifest";
  }
  const isNeighbour = holder.namespace === claim.namespace;
  if (!holder.declares || (holder.state === "paused" && isNeighbour) || (claim.trusted && claim.overrules))
    return undefined;
  const orPause = isNeighbour ? `, or label that one ${labels.pause}=true` : "";
  return `it belongs to Subscription ${holder.namespace}/${holder.name}; remove it from one of the two${orPause}`;
}
