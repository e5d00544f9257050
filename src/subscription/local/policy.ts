import type { KubeObject, ObjectRef, Resource } from "../../api/object.ts";
import { parseFullName } from "../../api/object.ts";
import type { Policy } from "../../apply/policy.ts";
import type { CurrentOwner } from "../../apply/rules/ownership.ts";
import { refuseClaim } from "../../apply/rules/ownership.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Rights } from "../ownership/trust.ts";
import type { KindRules } from "../render/allowed-kinds.ts";
import { refuseKind } from "../render/allowed-kinds.ts";

/** A Subscription, as far as the engine needs to know it. The hub and an agent each make one. */
export interface PolicyInput {
  /** As `namespace/name`. */
  readonly key: string;
  readonly rights: Rights;
  readonly kindRules: KindRules;
  readonly drift: Policy["drift"];
  /** Who has an object that lacks the Subscription's mark. */
  currentOwner(mark: string | undefined, ref: ObjectRef): Promise<CurrentOwner>;
  readonly labelsOf: Policy["labelsOf"];
  /** Is told when an object stays with its current owner. */
  onRefused?(ref: ObjectRef, owner: CurrentOwner): void;
}

/** How the engine treats a Subscription's objects on the cluster of `client`, whichever that is. */
export function subscriptionPolicy(input: PolicyInput, client: KubeClient): Policy {
  const { key, rights, drift } = input;
  const { namespace } = parseFullName(key);
  return {
    owner: key,
    client: rights.account ? client.asServiceAccount(namespace, rights.account) : client,
    drift,
    guardedKinds: rights.spec.guardedKinds,
    labelsOf: input.labelsOf,
    place: (object, resource) => placeObject(input, object, resource),
    refuseDeletion: (ref) => rights.refuseDeletion(ref),
    async refuseTakeover({ ref, option }, live) {
      const overrules = option !== "merge" && !live.overrules;
      const owner = await input.currentOwner(live.owner, ref);
      const refusal = refuseClaim(
        { namespace, trusted: rights.trusted, clusterScoped: !ref.namespace, overrules },
        owner,
      );
      if (refusal) input.onRefused?.(ref, owner);
      return refusal;
    },
  };
}

/** The namespace that an object goes to, or why the Subscription may not apply it. */
export function placeObject(
  { rights, kindRules }: Pick<PolicyInput, "rights" | "kindRules">,
  object: KubeObject,
  kind: Pick<Resource, "group" | "kind" | "namespaced">,
): ReturnType<Policy["place"]> {
  const refusal = refuseKind(kindRules, object);
  return refusal ? { refusal } : rights.place(object, kind);
}
