import { describeRef, groupKind, type KubeObject, type ObjectRef, refKey, refOf } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import { undeclaredIn } from "../inventory/store.ts";
import type { ApplyFailure } from "../result.ts";
import { allocationsOf, isAlreadyAllocated } from "../rules/allocations.ts";
import type { Declared } from "../rules/declaration.ts";
import { isGuarded, isGuardedKind } from "../rules/deletion-order.ts";
import { markOn } from "../rules/ownership.ts";
import type { Pass } from "./pass.ts";

/** Refusals that the object's earlier name may be the cause of: it counts against a quota, or has an Ingress's host. */
const mayBeTaken = /exceeded quota|admission webhook .* denied/;

const remedy =
  "nothing is pruned until everything has applied, so remove it in a commit of its own, or delete it yourself";

/** Adds to a rejection the owner's other object that is in the way. A renamed object would otherwise wait for ever. */
export async function withBlocker(
  pass: Pass,
  declared: Declared,
  error: unknown,
  failure: ApplyFailure,
): Promise<ApplyFailure> {
  if (!(error instanceof ApiError)) return failure;
  const blame = (blockers: readonly ObjectRef[], why: string): ApplyFailure => ({
    ...failure,
    message: `${failure.message}; ${firstFew(blockers.map(describeRef), 3, ", ")} ${why}`,
    blockers,
  });

  if (groupKind(declared.ref) === "Service" && isAlreadyAllocated(error.message)) {
    const holder = await findHolder(pass, declared);
    if (!holder) return failure;
    // A work goes on declaring the old object until the hub sees the new one applied.
    const isLeaving = !pass.declared.has(refKey(holder.ref));
    const advice = isLeaving ? ` and is no longer declared; ${remedy}` : `; if that is the old name, ${remedy}`;
    return blame([holder.ref], `holds ${holder.allocation}${advice}`);
  }
  const isGuardedHere = isGuarded({
    ref: declared.ref,
    isGuarded: isGuardedKind(declared.ref, pass.policy.guardedKinds),
  });
  const isNew = pass.inventory.get(declared.key)?.uid === undefined;
  if (!isNew || !mayBeTaken.test(error.message) || isGuardedHere) return failure;
  const leaving = undeclaredIn(pass.inventory, pass.declared).filter(
    (entry) => entry.uid && groupKind(entry) === groupKind(declared.ref) && entry.namespace === declared.ref.namespace,
  );
  const view = await pass.view(declared.resource);
  const present = leaving.filter((entry) => view.get(entry)?.isGuarded === false);
  return present.length > 0 ? blame(present, `is no longer declared and may be in the way; ${remedy}`) : failure;
}

/** Only among the owner's own Services, since it may have no right to know of others. */
async function findHolder(
  { policy, inventory }: Pass,
  { key, ref, resource, body }: Declared,
): Promise<{ ref: ObjectRef; allocation: string } | undefined> {
  const services = [...inventory.entries()].filter(([, entry]) => groupKind(entry) === "Service");
  const wanted = allocationsOf(body);
  for (const namespace of new Set([ref.namespace, ...services.map(([, entry]) => entry.namespace)])) {
    const listed = await policy.client.list<KubeObject>(resource, { namespace }).catch((error: unknown) => {
      if (hasStatus(error, 403)) return [];
      throw error;
    });
    for (const service of listed) {
      const other = refOf(service);
      const isOwn = inventory.get(refKey(other)) || (markOn(body) && markOn(service) === markOn(body));
      const allocation = allocationsOf(service).find((each) => wanted.includes(each));
      if (isOwn && allocation && refKey(other) !== key) return { ref: other, allocation };
    }
  }
  return undefined;
}
