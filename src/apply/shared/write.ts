import { valueAt } from "../../api/field-path.ts";
import { labels, workManager } from "../../api/keys.ts";
import type { KubeObject, ManagedFieldsEntry, Resource } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { absorbEntries, entriesOf, fieldsAppliedBy, reassign } from "../fields/managed-fields.ts";
import type { LiveObject } from "../live/live-object.ts";
import { keepGenerated } from "../rules/generated-values.ts";
import { ignoredPaths } from "../rules/hand-off.ts";
import { markOn } from "../rules/ownership.ts";
import { placeholderPaths } from "../rules/placeholders.ts";
import { applyObject } from "../sync/apply-object.ts";
import { keepControllerFields, mayHaveControllerFields } from "../sync/controller-fields.ts";
import type { Observation } from "../sync/observation.ts";
import type { Pass } from "../sync/pass.ts";
import { preconditionOf, setEntries } from "../sync/write.ts";
import { keepsGenerated } from "../works/fallbacks.ts";
import { type Holder, isHandEdit, metadataPath, referenceTo } from "./holders.ts";
import type { SharedDeclared } from "./sharing.ts";

export function needsWholeObject({ body, strategy }: SharedDeclared, live: LiveObject): boolean {
  const { shared } = live;
  const { mode, manager, leftToOthers } = strategy;
  return (
    leftToOthers !== undefined ||
    keepsGenerated(body) ||
    mayHaveControllerFields(body, live) ||
    (live.hasFormerApplier && isForSubscription({ body })) ||
    (mode === "replace" && (!shared?.fields[manager] || shared.hasHandEdits))
  );
}

/** As opposed to an object of a work that someone wrote by hand. */
export function isForSubscription({ body }: Pick<SharedDeclared, "body">): boolean {
  return markOn(body) !== undefined;
}

/** The declaration, with the live value of each field that is left to others. */
export function bodyToSend(pass: Pass, declared: SharedDeclared, object: KubeObject | undefined): Promise<KubeObject> {
  const { body, strategy } = declared;
  const kept = object && keepsGenerated(body) ? keepGenerated(body, object) : body;
  const wanted = object && strategy.leftToOthers ? strategy.leftToOthers.adjust(kept, object) : kept;
  return keepControllerFields(pass, declared, wanted, object, object ? fieldsAppliedBy(object, strategy.manager) : {});
}

/** Applies an object that is still as observed, keeping every other holder's reference. */
export async function applyShared(
  pass: Pass,
  declared: SharedDeclared,
  holder: Holder,
  { live, object }: Observation,
  metadataOnly: boolean,
): Promise<KubeObject> {
  const { client } = pass.policy;
  const { manager, force, held } = declared.strategy;
  const entries = live && object && takenEntries(declared, holder, live, object);
  const seen = await setEntries(client, declared, { live, object }, entries);

  const wanted = await bodyToSend(pass, declared, seen.object);
  const holders = [...(live?.shared?.holders ?? []).filter(({ uid }) => uid !== holder.uid), ...(held ? [holder] : [])];
  const references = [...(wanted.metadata.ownerReferences ?? []), ...holders.map(referenceTo)];
  const ownerReferences = references.length > 0 ? references.sort((a, b) => a.uid.localeCompare(b.uid)) : undefined;
  const metadata = { ...wanted.metadata, ...preconditionOf(seen.live), ownerReferences };
  return applyObject(client, declared.resource, { ...wanted, metadata }, seen, { manager, force, metadataOnly });
}

/** The `managedFields` in which the fields that this write is to replace have become the work's. */
function takenEntries(
  { body, strategy: { manager, mode } }: SharedDeclared,
  holder: Holder,
  live: LiveObject,
  object: KubeObject,
): ManagedFieldsEntry[] | undefined {
  // A Subscription adopts an object as it does anywhere. One that a Delivery has applied is that Delivery's to hand over.
  const adopts =
    isForSubscription({ body }) &&
    !live.hasSoleOwner &&
    (!live.shared || (live.hasFormerApplier && live.shared.fields[manager]));
  const placeholders = placeholderPaths(body);
  if (adopts)
    return absorbEntries(object, { manager, except: [...placeholders, ...ignoredPaths(body.metadata.annotations)] });
  return mode === "replace"
    ? reassign(object, replaceable(object, holder), manager, [metadataPath, ...placeholders])
    : undefined;
}

/** kubectl's edits, and what OCM's own agent wrote for this holder with a plain update. */
function replaceable(object: KubeObject, { uid }: Holder): ManagedFieldsEntry[] {
  const reference = ["f:metadata", "f:ownerReferences", `k:{"uid":"${uid}"}`];
  return entriesOf(object).filter(
    (entry) =>
      isHandEdit(entry, object) || (entry.operation === "Update" && valueAt(entry.fieldsV1, reference) !== undefined),
  );
}

/** Adds or removes one holder's reference and touches no content. Throws a 409 if the object is no longer as read. */
export function setHeld(
  client: KubeClient,
  resource: Resource,
  object: KubeObject,
  holder: Holder,
  { held, watched }: { held: boolean; watched: boolean },
): Promise<KubeObject> {
  const { resourceVersion, ownerReferences = [] } = object.metadata;
  const others = ownerReferences.filter(({ uid }) => uid !== holder.uid);
  const references = held ? [...others, referenceTo(holder)] : others;
  const marks = watched ? { labels: { [labels.managed]: "true" } } : {};
  const patch = { metadata: { resourceVersion, ownerReferences: references.length > 0 ? references : null, ...marks } };
  return client.patch<KubeObject>(resource, object.metadata, patch, { manager: workManager });
}
