import { persistentVolumeClaims } from "../../api/builtin.ts";
import { describeRef, isOwnedBy, type KubeObject, refOf } from "../../api/object.ts";
import { hasStatus } from "../../kube/errors.ts";
import { withoutNulls } from "../fields/merge.ts";
import type { KindView } from "../live/live-cache.ts";
import { allocationsOf, isAlreadyAllocated } from "../rules/allocations.ts";
import type { Declared } from "../rules/declaration.ts";
import { isSubscriptionMark, markOn } from "../rules/ownership.ts";
import { refuseRecreation } from "../rules/recreation.ts";
import { logDeletion } from "./delete.ts";
import type { Pass } from "./pass.ts";

/**
 * Deletes an object so that its declaration can be created in its place. Returns why not, if it must stay, and throws
 * if the server would refuse the new one.
 */
export async function deleteForRecreation(pass: Pass, declared: Declared, view: KindView): Promise<string | undefined> {
  const { client, guardedKinds, owner } = pass.policy;
  const { resource, ref } = declared;
  const object = await client.get<KubeObject>(resource, ref);
  if (!object) return undefined;
  const refusal =
    refuseRecreation(declared.body, guardedKinds) ??
    refuseRecreation(object) ??
    (await refuseAsOwner(pass, declared, object, view)) ??
    (await refuseForClaims(pass, object));
  if (refusal) return refusal;

  await client.create(resource, withoutNulls(declared.body), { dryRun: true }).catch((error: unknown) => {
    // The server looks for the name last, so by then it has validated and admitted the object.
    if (!hasStatus(error, 409) && !isHeldByItself(error, declared.body, object)) throw error;
  });
  const { uid, resourceVersion } = object.metadata;
  await client.delete(resource, ref, { uid, resourceVersion });
  const context = pass.policy.context ?? (isSubscriptionMark(owner) ? { subscription: owner } : { owner });
  if (!client.isDryRun) logDeletion(pass.cluster.log, ref, context, undefined, "deleted, to be created again");
  return undefined;
}

async function refuseAsOwner(
  { policy, inventory }: Pass,
  declared: Declared,
  object: KubeObject,
  view: KindView,
): Promise<string | undefined> {
  const live = view.summarize(object);
  // Only a change in Git is an order. A repair that deleted could go round in circles.
  if (inventory.get(declared.key)?.digest === declared.digest) return "its declaration has not changed";
  // That is how a work says that the hub guards the object's kind.
  if (policy.sharing?.strategyOf(declared.ref, declared.resource).held === false) return "its work orphans it";
  const isShared = live.shared?.holders.some(({ uid }) => uid !== policy.sharing?.holder.uid);
  if (isShared || (policy.sharing && live.hasSoleOwner) || live.inTopology) return "it has another owner too";
  const isOurs = live.owner === markOn(declared.body);
  return policy.refuseDeletion(declared.ref) ?? (isOurs ? undefined : policy.refuseTakeover(declared, live));
}

/** The garbage collector would take the claims that it owns, as of a StatefulSet with `whenDeleted: Delete`. */
async function refuseForClaims({ cluster }: Pass, { metadata }: KubeObject): Promise<string | undefined> {
  const claims = await cluster.client.list(persistentVolumeClaims, {
    namespace: metadata.namespace,
    metadataOnly: true,
  });
  const owned = claims.find((claim) => isOwnedBy(claim, metadata.uid));
  return owned && `that would delete ${describeRef({ ...refOf(owned), group: "", kind: persistentVolumeClaims.kind })}`;
}

/** A Service's ports and addresses come free with it. */
function isHeldByItself(error: unknown, body: KubeObject, object: KubeObject): boolean {
  if (!hasStatus(error, 422) || !error.details.causes?.every(({ message }) => isAlreadyAllocated(message)))
    return false;
  const values = allocationsOf(object).filter((each) => allocationsOf(body).includes(each));
  return error.details.causes.every(({ message = "" }) =>
    values.some((each) => message.includes(each.split(" ").at(-1) as string)),
  );
}
