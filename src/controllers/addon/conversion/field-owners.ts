import { type FieldPath, valueAt } from "../../../api/field-path.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../../api/object.ts";

/** Uses `managedFields` to tell which API version's field a client wrote, and so which one to copy over the other. */

export type AddOnApiVersion = "v1alpha1" | "v1beta1";

/** The field manager of converted fields. */
export const conversionManager = "fleetsync-add-on-versions";

/** The version through which a client last wrote a field. Undefined if the field is a copy, or is absent. */
export function writtenVersionOf(object: KubeObject, path: FieldPath): AddOnApiVersion | undefined {
  const entry = latest(object, path, (candidate) => owns(candidate, path));
  return entry && versionOf(entry);
}

/**
 * Which version wins when its field disagrees with the other's. `isDefault` means that the v1alpha1 field has its
 * default value.
 */
export function sourceVersionOf(
  object: KubeObject,
  alphaPath: FieldPath,
  betaPath: FieldPath,
  isDefault = false,
): AddOnApiVersion {
  const owner = latest(object, alphaPath, (entry) => owns(entry, alphaPath));
  // A client that knows only v1beta1 drops the field, and is then recorded as having set the server's default.
  if (owner && isDefault && versionOf(owner) === "v1beta1" && !seesBoth(owner)) return "v1beta1";
  const betaOwner = latest(object, betaPath, (entry) => owns(entry, betaPath));
  if (owner && betaOwner) return timeOf(owner) > timeOf(betaOwner) ? "v1alpha1" : "v1beta1";
  if (owner || betaOwner) return owner ? "v1alpha1" : "v1beta1";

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
    .filter((entry) => entry.manager !== conversionManager && (entry.subresource === "status") === (root === "status"))
    .filter((entry) => !ownsOnlyReferences(entry) && accepts(entry))
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
}

/** Our own patch that adds an owner reference is no evidence of which version a client uses. */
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

function versionOf({ apiVersion }: ManagedFieldsEntry): AddOnApiVersion {
  return apiVersion?.endsWith("/v1beta1") ? "v1beta1" : "v1alpha1";
}

function timeOf({ time }: ManagedFieldsEntry): number {
  return Date.parse(time ?? "") || 0;
}
