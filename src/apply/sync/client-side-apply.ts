import { isDeepStrictEqual } from "node:util";
import { withValueAt } from "../../api/field-path.ts";
import { fieldManager, mergeManager } from "../../api/keys.ts";
import type { FieldSet, KubeObject, ManagedFieldsEntry, Resource } from "../../api/object.ts";
import type { KubeClient, WriteOptions } from "../../kube/client.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import { withoutClashes } from "../fields/clashes.ts";
import { mergePatch } from "../fields/diff.ts";
import { allFields } from "../fields/field-sets.ts";
import { entriesInVersion, entriesOf, fieldsAppliedBy, isAppliedBy } from "../fields/managed-fields.ts";
import { fieldsDeclaredIn, merge, withoutNulls } from "../fields/merge.ts";
import type { Observation } from "./observation.ts";

const attempts = 5;

export interface ClientSideOptions extends WriteOptions {
  /** Some entry of `managedFields` names a version that is no longer served, so the server can use none of them. */
  readonly renamesVersions?: boolean;
}

/**
 * Writes `body` as `kubectl apply` does, in one create or one patch. A second patch then records the fields as a
 * server-side apply would have, so that drift shows and later applies remove what leaves Git.
 */
export async function applyClientSide(
  client: KubeClient,
  resource: Resource,
  body: KubeObject,
  { live, object }: Observation,
  options: ClientSideOptions,
): Promise<KubeObject> {
  const { manager = fieldManager, dryRun } = options;
  const write = { manager: mergeManager, dryRun };
  let stored: KubeObject;
  if (live) {
    const current = object ?? (await client.get<KubeObject>(resource, body.metadata));
    if (!current || current.metadata.resourceVersion !== body.metadata.resourceVersion) throw changedMeanwhile();
    stored = await patchMerged(client, resource, body, current, options);
  } else {
    stored = await client.create(
      resource,
      withValueAt(withoutNulls(body), ["metadata", "resourceVersion"], undefined),
      write,
    );
  }
  if (dryRun || client.isDryRun) return stored;
  return claim(client, resource, stored, manager, fieldsDeclaredIn(withoutNulls(body), allFields(stored)));
}

async function patchMerged(
  client: KubeClient,
  resource: Resource,
  body: KubeObject,
  current: KubeObject,
  { manager = fieldManager, dryRun, renamesVersions }: ClientSideOptions,
): Promise<KubeObject> {
  const { resourceVersion } = current.metadata;
  const managedFields = renamesVersions ? entriesInVersion(current, body.apiVersion) : undefined;
  let merged = merge(current, body, fieldsAppliedBy(current, manager), allFields(current)) as KubeObject;
  for (let attempt = 1; ; attempt++) {
    const changes = mergePatch(current, merged);
    const patch = { ...changes, metadata: { ...changes.metadata, resourceVersion, managedFields } };
    try {
      return await client.patch<KubeObject>(resource, current.metadata, patch, { manager: mergeManager, dryRun });
    } catch (error) {
      const resolved = hasStatus(error, 422)
        ? withoutClashes(merged, withoutNulls(body), error.details.causes ?? [])
        : merged;
      if (resolved === merged || attempt === attempts) throw error;
      merged = resolved;
    }
  }
}

/** Replaces the patch's entry, and the applier's earlier one, with an entry that has `fieldsV1`. */
async function claim(
  client: KubeClient,
  resource: Resource,
  stored: KubeObject,
  manager: string,
  fieldsV1: FieldSet,
): Promise<KubeObject> {
  const isReplaced = (entry: ManagedFieldsEntry): boolean =>
    entry.manager === mergeManager || isAppliedBy(entry, manager);
  const replaced = entriesOf(stored).filter(isReplaced);
  const { apiVersion } = stored;
  const entry = {
    manager,
    operation: "Apply",
    apiVersion,
    time: replaced.at(-1)?.time,
    fieldsType: "FieldsV1",
    fieldsV1,
  };
  for (let current = stored, attempt = 1; ; attempt++) {
    const managedFields = [...entriesOf(current).filter((each) => !isReplaced(each)), entry];
    const patch = { metadata: { resourceVersion: current.metadata.resourceVersion, managedFields } };
    try {
      return await client.patch<KubeObject>(resource, stored.metadata, patch, { manager: mergeManager });
    } catch (error) {
      // The object's controller answers a write at once. That is harmless while it leaves our fields alone.
      const fresh =
        hasStatus(error, 409) && attempt < attempts && (await client.get<KubeObject>(resource, stored.metadata));
      if (!fresh || !isDeepStrictEqual(entriesOf(fresh).filter(isReplaced), replaced)) throw error;
      current = fresh;
    }
  }
}

function changedMeanwhile(): ApiError {
  return new ApiError(409, { reason: "Conflict", message: "the object has changed since it was read" });
}
