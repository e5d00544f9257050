import type { FieldPath } from "../../api/field-path.ts";
import { digestOf } from "../../api/json.ts";
import { labels, workManager } from "../../api/keys.ts";
import type { KubeObject, ManagedFieldsEntry, OwnerReference } from "../../api/object.ts";
import { leaves } from "../fields/field-sets.ts";
import { entriesOf, isKubectl, takeable } from "../fields/managed-fields.ts";

export const holderKind = "AppliedManifestWork";
const holderApiVersion = "work.open-cluster-management.io/v1";

export interface Holder {
  readonly name: string;
  readonly uid: string;
}

/** What an object's metadata says of the owners that share it. */
export interface SharedState {
  readonly holders: readonly Holder[];
  /** A hash of each applier's fields, by its name. */
  readonly fields: Readonly<Record<string, string>>;
  /** kubectl has set something outside the metadata. */
  readonly hasHandEdits: boolean;
  /** It bears the label that our watches select. */
  readonly isWatched: boolean;
}

/** Replacing an object keeps the labels and annotations that others gave it. */
export const metadataPath: FieldPath = ["metadata"];

const isHolder = ({ kind, apiVersion }: OwnerReference): boolean =>
  kind === holderKind && apiVersion === holderApiVersion;

function holdersOf({ metadata }: KubeObject): Holder[] {
  return (metadata.ownerReferences ?? []).filter(isHolder).map(({ name, uid }) => ({ name, uid }));
}

export function referenceTo({ name, uid }: Holder): OwnerReference {
  return { apiVersion: holderApiVersion, kind: holderKind, name, uid };
}

export function isHandEdit(entry: ManagedFieldsEntry, object: KubeObject): boolean {
  return isKubectl(entry) && !entry.subresource && leaves(takeable(entry, object, [metadataPath])).length > 0;
}

export function sharedStateOf(object: KubeObject): SharedState | undefined {
  const holders = holdersOf(object);
  const appliers = entriesOf(object).filter(
    ({ manager, operation, subresource }) => manager?.startsWith(workManager) && operation === "Apply" && !subresource,
  );
  const isWatched = object.metadata.labels?.[labels.managed] !== undefined;
  const isTouched = holders.length > 0 || entriesOf(object).some(({ manager }) => manager?.startsWith(workManager));
  if (!isTouched) return undefined;
  // Holders come and go without that being drift.
  const hash = ({ fieldsV1 = {} }: ManagedFieldsEntry): string =>
    digestOf(leaves(fieldsV1, [["metadata", "ownerReferences"]]));
  return {
    holders,
    fields: Object.fromEntries(appliers.map((entry) => [entry.manager, hash(entry)])),
    hasHandEdits: entriesOf(object).some((entry) => isHandEdit(entry, object)),
    isWatched,
  };
}
