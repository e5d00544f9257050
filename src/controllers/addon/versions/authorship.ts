import { type FieldPath, valueAt } from "../../../api/field-path.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../../api/object.ts";

/** Tells from `managedFields` which of two spellings a client wrote, and so which one to copy over the other. */

export type Version = "v1alpha1" | "v1beta1";

/** The field manager of the copies. */
export const translator = "fleetsync-add-on-versions";

/** The version through which a client last wrote a field. Undefined if the field is a copy, or is absent. */
export function authorOf(object: KubeObject, path: FieldPath): Version | undefined {
  const entry = latest(object, path, (candidate) => owns(candidate, path));
  return entry && versionOf(entry);
}

/** For one fact with a field in each version, when the two disagree. `isDefault` is said of the v1alpha1 field. */
export function prevailing(object: KubeObject, alphaPath: FieldPath, betaPath: FieldPath, isDefault = false): Version {
  const owner = latest(object, alphaPath, (entry) => owns(entry, alphaPath));
  // A client that knows only v1beta1 drops the field, and is then recorded as having set the server's default.
  if (owner && isDefault && versionOf(owner) === "v1beta1" && !seesBoth(owner)) return "v1beta1";
  const rival = latest(object, betaPath, (entry) => owns(entry, betaPath));
  if (owner && rival) return timeOf(owner) > timeOf(rival) ? "v1alpha1" : "v1beta1";
  if (owner || rival) return owner ? "v1alpha1" : "v1beta1";

  // Only a copy is left. Its original was removed on purpose, unless by a client that cannot see it.
  const lastWriter = latest(object, alphaPath, () => true);
  if (lastWriter && !seesBoth(lastWriter)) return versionOf(lastWriter);
  const hasCopyAt = (path: FieldPath): boolean =>
    object.metadata.managedFields?.some((entry) => owns(entry, path)) ?? false;
  if (hasCopyAt(alphaPath) || hasCopyAt(betaPath)) return hasCopyAt(alphaPath) ? "v1beta1" : "v1alpha1";
  // With no record at all, as after a restore, what is there is kept.
  return isDefault || valueAt(object, alphaPath) === undefined ? "v1beta1" : "v1alpha1";
}

/** kubectl goes through the newest version unless told otherwise, and shows and keeps every field. */
function seesBoth({ manager = "" }: ManagedFieldsEntry): boolean {
  return manager.startsWith("kubectl");
}

function latest(
  { metadata }: KubeObject,
  [root]: FieldPath,
  accepts: (entry: ManagedFieldsEntry) => boolean,
): ManagedFieldsEntry | undefined {
  return (metadata.managedFields ?? [])
    .filter((entry) => entry.manager !== translator && (entry.subresource === "status") === (root === "status"))
    .filter((entry) => !ownsOnlyReferences(entry) && accepts(entry))
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
}

/** Our own patch that adds an owner says nothing of the fields at issue. */
function ownsOnlyReferences({ fieldsV1 = {} }: ManagedFieldsEntry): boolean {
  const { "f:metadata": metadata = {}, ...rest } = fieldsV1;
  return Object.keys(rest).length === 0 && Object.keys(metadata).every((member) => member === "f:ownerReferences");
}

function owns({ fieldsV1 }: ManagedFieldsEntry, path: FieldPath): boolean {
  return (
    valueAt(
      fieldsV1,
      path.map((key) => `f:${key}`),
    ) !== undefined
  );
}

function versionOf({ apiVersion }: ManagedFieldsEntry): Version {
  return apiVersion?.endsWith("/v1beta1") ? "v1beta1" : "v1alpha1";
}

function timeOf({ time }: ManagedFieldsEntry): number {
  return Date.parse(time ?? "") || 0;
}
