import type { Policy, PruneOptions } from "../../apply/policy.ts";
import { refuseClaim } from "../../apply/rules/ownership.ts";
import type { KubeClient } from "../../kube/client.ts";
import { approves } from "../approval.ts";
import type { Context } from "../context.ts";
import { exemptSetsInUse } from "../image-sets/hiding.ts";
import type { Peers } from "../ownership/peers.ts";
import { refuseKind } from "../render/allowed-kinds.ts";
import { keyOf, type Member } from "../runtime.ts";
import type { SyncSettings } from "../settings.ts";

/** How the pipeline is to treat one Subscription's objects. Rights are those of this moment, whatever was rendered when. */
export function policyOf(member: Member, peers: Peers, client: KubeClient, drift: Policy["drift"]): Policy {
  const { rights } = member;
  const namespace = member.subscription.metadata.namespace ?? "";
  const caughtUp = new Map<string | undefined, Promise<void>>();
  return {
    owner: keyOf(member),
    client: rights.account ? client.asServiceAccount(namespace, rights.account) : client,
    drift,
    place(object, resource) {
      const refusal = refuseKind(member.subscription.spec, object);
      return refusal ? { refusal } : rights.place(object, resource);
    },
    refuseDeletion: (ref) => rights.refuseDeletion(ref),
    async refuseTakeover({ ref, option }, { owner, insists }) {
      if (!caughtUp.has(owner)) caughtUp.set(owner, peers.letCatchUp(owner));
      await caughtUp.get(owner);
      const claim = {
        namespace,
        trusted: rights.trusted,
        clusterScoped: !ref.namespace,
        overrules: option !== "merge" && !insists,
      };
      return refuseClaim(claim, peers.holderOf(owner, ref));
    },
  };
}

export function pruneOrderOf(
  { cluster, peers }: Pick<Context, "cluster" | "peers">,
  member: Member,
  policy: Policy,
  { pruneLimit }: SyncSettings,
  revision: string,
): PruneOptions {
  return {
    guard: { limit: pruneLimit, approved: approves(member.subscription, revision) },
    findNextOwners: (refs) => peers.successors(member, refs, true),
    findExemptions: (refs) => exemptSetsInUse(cluster, policy, refs),
  };
}
