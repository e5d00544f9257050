import { valueAt } from "../../api/field-path.ts";
import { labels } from "../../api/keys.ts";
import type { KubeObject, ManagedFieldsEntry, Resource } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { entriesOf, reassign } from "../fields/managed-fields.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { Declared } from "../rules/declaration.ts";
import { keepGenerated } from "../rules/generated-values.ts";
import { type Observation, preconditionOf } from "../sync/write.ts";
import { keepsGenerated } from "../works/fallbacks.ts";
import { type Holder, isHandEdit, metadataPath, referenceTo } from "./holders.ts";
import type { SharedDeclared, UpdateStrategy } from "./sharing.ts";

export function needsWholeObject({ body, strategy }: SharedDeclared, { shared }: LiveObject): boolean {
  const { mode, manager, leftToOthers } = strategy;
  return (
    leftToOthers !== undefined ||
    keepsGenerated(body) ||
    (mode === "replace" && (!shared?.fields[manager] || shared.hasHandEdits))
  );
}

/** Applies an object that is still as observed, keeping every other holder's reference. */
export async function applyShared(
  client: KubeClient,
  { resource, ref, body }: Declared,
  strategy: UpdateStrategy,
  holder: Holder,
  { live, object }: Observation,
  metadataOnly: boolean,
): Promise<KubeObject> {
  const { manager, force, held, mode, leftToOthers } = strategy;
  let precondition = preconditionOf(live);
  const managedFields =
    object && mode === "replace" && reassign(object, replaceable(object, holder), manager, [metadataPath]);
  if (managedFields) {
    const patch = { metadata: { ...precondition, managedFields } };
    const { metadata } = await client.patch<KubeObject>(resource, ref, patch, { manager, metadataOnly: true });
    precondition = { ...precondition, resourceVersion: metadata.resourceVersion ?? "" };
  }

  const kept = object && keepsGenerated(body) ? keepGenerated(body, object) : body;
  const wanted = object && leftToOthers ? leftToOthers.adjust(kept, object) : kept;
  const holders = [...(live?.shared?.holders ?? []).filter(({ uid }) => uid !== holder.uid), ...(held ? [holder] : [])];
  const references = [...(wanted.metadata.ownerReferences ?? []), ...holders.map(referenceTo)];
  const ownerReferences = references.length > 0 ? references.sort((a, b) => a.uid.localeCompare(b.uid)) : undefined;
  const metadata = { ...wanted.metadata, ...precondition, ownerReferences };
  return client.apply(resource, { ...wanted, metadata }, { manager, force, metadataOnly });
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
  return client.patch<KubeObject>(resource, object.metadata, patch, { manager: "work-agent" });
}
