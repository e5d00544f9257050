import { jsonPointerOf, withValueAt } from "../../api/field-path.ts";
import { mergeManager } from "../../api/keys.ts";
import type { KubeObject, Resource } from "../../api/object.ts";
import type { JsonPatch, KubeClient, WriteOptions } from "../../kube/client.ts";
import { type ApiError, hasStatus } from "../../kube/errors.ts";
import { lacksEmptyList, leftoverLists, withEmptyListRecord } from "../fields/empty-lists.ts";
import { hasNulls, withoutNulls } from "../fields/merge.ts";
import { applyClientSide } from "./client-side-apply.ts";
import type { Observation } from "./observation.ts";
import { immutableFieldsIn } from "./rejection.ts";

/** The server reports these as internal errors, which only their words tell apart. */
const unreadableBody = /^failed to create typed patch object/;
const repeatedKey = /duplicate entries for key/;
const droppedVersion = /invalid group\/version/;

/** Applies `body`, which bears its precondition, and then removes the empty lists that it has dropped. */
export async function applyObject(
  client: KubeClient,
  resource: Resource,
  body: KubeObject,
  seen: Observation,
  options: WriteOptions,
): Promise<KubeObject> {
  const replaced = options.dryRun || client.isDryRun ? undefined : seen.live;
  const record = replaced?.emptyLists;
  const recorded = withEmptyListRecord(body);
  const mayLoseList = recorded !== body && replaced !== undefined;
  const metadataOnly = options.metadataOnly && !record && !mayLoseList;
  let stored = await send(client, resource, recorded, seen, { ...options, metadataOnly });
  if (mayLoseList && lacksEmptyList(body, stored)) {
    // With nothing left to remove, the same apply keeps the list.
    const again = withValueAt(recorded, ["metadata", "resourceVersion"], stored.metadata.resourceVersion);
    stored = await send(client, resource, again, seen, { ...options, metadataOnly });
  }
  // Tests in place of a version, since the object's controller answers the apply at once.
  const patch = (record ? leftoverLists(record, body, stored) : []).flatMap(
    ({ path, value }): JsonPatch => [
      { op: "test", path: jsonPointerOf(path), value },
      { op: "remove", path: jsonPointerOf(path) },
    ],
  );
  return patch.length > 0
    ? client.patch<KubeObject>(resource, body.metadata, patch, { manager: mergeManager })
    : stored;
}

/**
 * One server-side apply, unless the server refuses what `kubectl apply` may get through: then it goes again without
 * nulls, and then as kubectl would send it.
 */
async function send(
  client: KubeClient,
  resource: Resource,
  body: KubeObject,
  seen: Observation,
  options: WriteOptions,
): Promise<KubeObject> {
  for (let sent = body; ; sent = withoutNulls(body)) {
    try {
      return await client.apply(resource, sent, options);
    } catch (error) {
      if (!hasStatus(error, 422, 500)) throw error;
      // Only now, since a null that the schema allows may mean something, as among a chart's values.
      if (hasNulls(sent) && (error.status === 422 || unreadableBody.test(error.message))) continue;
      // A merge on our side cannot see the conflicts that an apply without force must report.
      if (options.force === false || !mayPassClientSide(error, seen)) throw error;
      return applyClientSide(client, resource, body, seen, {
        ...options,
        renamesVersions: droppedVersion.test(error.message),
      });
    }
  }
}

function mayPassClientSide(error: ApiError, { live }: Observation): boolean {
  if (error.status === 422) return live !== undefined && !immutableFieldsIn(error);
  if (!unreadableBody.test(error.message)) return droppedVersion.test(error.message);
  // Several faults come one to a line, under a heading. Any other, such as an unknown field, kubectl refuses too.
  const lines = error.message.split("\n");
  return lines.slice(lines.length > 1 ? 1 : 0).every((line) => repeatedKey.test(line));
}
