import { namespaces } from "../../api/builtin.ts";
import { fieldManager } from "../../api/keys.ts";
import { type KubeObject, type ManagedFieldsEntry, typeMeta } from "../../api/object.ts";
import type { KubeClient, WriteOptions } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { absorbEntries, fieldsAppliedBy, isAutoscaled } from "../fields/managed-fields.ts";
import type { LiveObject } from "../live/live-object.ts";
import { holdsSecrets } from "../rules/confidential.ts";
import type { Declared } from "../rules/declaration.ts";
import { keepGenerated, keepGeneratedFields } from "../rules/generated-values.ts";
import { needsLiveValues, requestPaths, withHandOffs } from "../rules/hand-off.ts";
import { placeholderPaths } from "../rules/placeholders.ts";
import { applyObject } from "./apply-object.ts";
import { applyClientSide } from "./client-side-apply.ts";
import { keepControllerFields, mayHaveControllerFields } from "./controller-fields.ts";
import type { Observation } from "./observation.ts";
import type { Pass } from "./pass.ts";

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
export function needsWholeObject({ option, body }: Declared, live: LiveObject): boolean {
  const takesFields = !live.appliedByUs || live.hasFormerApplier || option === "replace";
  return takesFields || needsLiveValues(body) || mayHaveControllerFields(body, live);
}

/** The declaration, with the live value of each field that is left to others. */
export function bodyToSend(pass: Pass, declared: Declared, object: KubeObject | undefined): Promise<KubeObject> {
  // A manifest chooses what is searched for and where it goes, and a rejection would quote what was found.
  const keep = pass.policy.hidesSecrets && object && holdsSecrets(object) ? keepGeneratedFields : keepGenerated;
  const body = withHandOffs(declared.body, object, object ? isAutoscaled(object) : false, keep);
  return keepControllerFields(pass, declared, body, object, object ? fieldsAppliedBy(object, fieldManager) : {});
}

/** Applies one object, provided that it is still as observed. If it is not, this throws a 409 and writes nothing. */
export async function writeObject(
  pass: Pass,
  declared: Declared,
  observed: Observation,
  options: WriteOptions,
): Promise<KubeObject> {
  const { client } = pass.policy;
  const { resource, ref, option } = declared;
  const except = [...placeholderPaths(declared.body), ...requestPaths(declared.body)];
  const absorption = { manager: fieldManager, replaces: option === "replace", except };
  const entries = observed.object && !options.dryRun ? absorbEntries(observed.object, absorption) : undefined;
  const seen = await setEntries(client, declared, observed, entries);
  const wanted = await bodyToSend(pass, declared, seen.object);
  const body = { ...wanted, metadata: { ...wanted.metadata, ...preconditionOf(seen.live) } };
  try {
    const stored = await applyObject(client, resource, body, seen, options);
    // A preview has not stored the entries, so the server has not shown what the adoption removes.
    return entries && client.isDryRun ? await applyClientSide(client, resource, body, seen, options) : stored;
  } catch (error) {
    const lacksNamespace = hasStatus(error, 404) && error.details.kind === "namespaces" && ref.namespace;
    if (!lacksNamespace || options.dryRun) throw error;
    await ensureNamespace(client, ref.namespace);
    return applyObject(client, resource, body, seen, options);
  }
}

/** Gives an object that is still as read other `managedFields`, if there are any, and returns it as it then is. */
export async function setEntries(
  client: KubeClient,
  { resource, ref }: Declared,
  { live, object }: Observation,
  managedFields: ManagedFieldsEntry[] | undefined,
): Promise<Observation> {
  if (!live || !object || !managedFields) return { live, object };
  const patch = { metadata: { resourceVersion: live.resourceVersion, managedFields } };
  const { resourceVersion = "" } = (await client.patch<KubeObject>(resource, ref, patch, { metadataOnly: true }))
    .metadata;
  return {
    live: { ...live, resourceVersion },
    object: { ...object, metadata: { ...object.metadata, resourceVersion, managedFields } },
  };
}

/** Creates a namespace without owning it, so that it is never pruned. */
export async function ensureNamespace(client: KubeClient, name: string): Promise<void> {
  try {
    await client.create(namespaces, { ...typeMeta(namespaces), metadata: { name } });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}
