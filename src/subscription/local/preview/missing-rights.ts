import type { InventoryEntry } from "../../../api/inventory.ts";
import type { KubeObject, ObjectRef } from "../../../api/object.ts";
import { isOfKind, refKey, typeMeta } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import type { DryRunRecord } from "../../../apply/dry-run.ts";
import type { KindView } from "../../../apply/live/live-cache.ts";
import { type LiveObject, summarize } from "../../../apply/live/live-object.ts";
import type { Policy, PruneOptions } from "../../../apply/policy.ts";
import { markAnnotation } from "../../../apply/rules/ownership.ts";
import { writeConcurrency } from "../../../apply/sync/pass.ts";
import { forEachConcurrently } from "../../../kube/concurrency.ts";
import type { ServedResource } from "../../../kube/discovery.ts";
import { missingRightIn } from "../../../kube/errors.ts";

/** Lets a dry run go on where the plan's account may not look, so that no deletion is hidden. */

/** Throws the error again unless it is about a right that the plan's account lacks. */
function missingRight(error: unknown): string {
  const missing = missingRightIn(messageOf(error));
  if (!missing) throw error;
  return missing;
}

/** For a kind that may not be listed: the owner's objects one by one, and those that may not be read as recorded. */
export async function viewFromInventory(
  resource: ServedResource,
  error: unknown,
  { entries, policy, record }: { entries: Iterable<InventoryEntry>; policy: Policy; record: DryRunRecord },
): Promise<KindView> {
  missingRight(error);
  const keep = (object: KubeObject): LiveObject => summarize(object, false);
  const found = new Map<string, LiveObject>();
  const ofKind = [...entries].filter((entry) => isOfKind(entry, resource));
  await forEachConcurrently(ofKind, writeConcurrency, async (entry) => {
    const { namespace, name, uid, fields = "" } = entry;
    const object = await policy.client.get<KubeObject>(resource, entry);
    if (object) found.set(refKey(entry), keep(object));
    if (!uid || !record.unread.has(refKey(entry))) return;
    const metadata = { namespace, name, uid, annotations: markAnnotation(policy.owner) };
    found.set(refKey(entry), { ...keep({ ...typeMeta(resource), metadata }), fields, appliedByUs: true });
  });
  return { metadataOnly: false, get: (ref) => found.get(refKey(ref)), summarize: keep, assume: keep };
}

/** The same prune, which notes in `doubts` what it could not find out about a deletion, by `refKey`. */
export function toleratingMissingRights(options: PruneOptions, doubts: Map<string, string>): PruneOptions {
  const { findCascade, findExemptions } = options;
  const onUnlisted = (ref: ObjectRef, error: unknown): [] => {
    doubts.set(refKey(ref), `what would go with it is not known, as ${missingRight(error)}`);
    return [];
  };
  return {
    ...options,
    onUnlisted,
    findCascade: findCascade && ((ref) => findCascade(ref).catch((error: unknown) => onUnlisted(ref, error))),
    findExemptions:
      findExemptions &&
      ((refs) =>
        findExemptions(refs).catch((error: unknown) => {
          const why = `it stays if it is in use, and ${missingRight(error)}`;
          for (const ref of refs) if (ref.kind === "ClusterImageSet") doubts.set(refKey(ref), why);
          return new Map();
        })),
  };
}
