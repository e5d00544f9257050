import { namespaces } from "../../api/builtin.ts";
import { type KubeObject, typeMeta } from "../../api/object.ts";
import type { KubeClient, WriteOptions } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { absorbEntries, hasOurFields, isAutoscaled } from "../fields/managed-fields.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { Declared } from "../rules/declaration.ts";
import { needsLiveValues, withHandOffs } from "../rules/hand-off.ts";

/** What a write is conditional on. `object` is present when it was read from the server rather than the cache. */
export interface Observation {
  readonly live: LiveObject | undefined;
  readonly object?: KubeObject;
}

/** No stored object has this version, so an apply that states it can create but never overwrite. */
const onlyIfAbsent = { resourceVersion: "1" };

/** The metadata that makes an apply fail unless the object is still as seen, or still absent. */
export function preconditionOf(live: Pick<LiveObject, "uid" | "resourceVersion"> | undefined): {
  uid?: string;
  resourceVersion: string;
} {
  return live ? { uid: live.uid, resourceVersion: live.resourceVersion } : onlyIfAbsent;
}

/** Whether the cache's summary is too little to write over the object with. */
export function needsWholeObject(declared: Declared, live: LiveObject): boolean {
  return !live.appliedByUs || declared.option === "replace" || needsLiveValues(declared.body);
}

/** Applies one object, provided that it is still as observed. If it is not, this throws a 409 and writes nothing. */
export async function writeObject(
  client: KubeClient,
  declared: Declared,
  { live, object }: Observation,
  options: WriteOptions,
): Promise<KubeObject> {
  let precondition = preconditionOf(live);
  if (object && !options.dryRun && (!hasOurFields(object) || declared.option === "replace")) {
    precondition = { ...precondition, resourceVersion: await absorbOtherManagers(client, declared, object) };
  }
  const wanted = withHandOffs(declared.body, object, object ? isAutoscaled(object) : false);
  const body = { ...wanted, metadata: { ...wanted.metadata, ...precondition } };
  try {
    return await client.apply(declared.resource, body, options);
  } catch (error) {
    const lacksNamespace = hasStatus(error, 404) && error.details.kind === "namespaces" && declared.ref.namespace;
    if (!lacksNamespace || options.dryRun) throw error;
    await ensureNamespace(client, declared.ref.namespace);
    return client.apply(declared.resource, body, options);
  }
}

/** Returns the object's resource version afterwards. */
async function absorbOtherManagers(client: KubeClient, declared: Declared, object: KubeObject): Promise<string> {
  const { resourceVersion = "" } = object.metadata;
  const managedFields = absorbEntries(object, declared.option === "replace");
  if (!managedFields) return resourceVersion;
  const patch = { metadata: { resourceVersion, managedFields } };
  const patched = await client.patch<KubeObject>(declared.resource, declared.ref, patch, { metadataOnly: true });
  return patched.metadata.resourceVersion ?? "";
}

/** Creates a namespace without owning it, so that it is never pruned. */
export async function ensureNamespace(client: KubeClient, name: string): Promise<void> {
  try {
    await client.create(namespaces, { ...typeMeta(namespaces), metadata: { name } });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}
