import type { KubeObject, ResourceOf } from "../api/object.ts";
import type { KubeClient } from "./client.ts";
import { hasStatus } from "./errors.ts";

/**
 * Adds or removes one finalizer, and returns the object as it then is. The write is conditional on the version,
 * since a merge patch replaces the whole list and others may be editing it.
 */
export async function setFinalizer<T extends KubeObject>(
  client: KubeClient,
  resource: ResourceOf<T>,
  object: T,
  finalizer: string,
  present: boolean,
): Promise<T> {
  const { metadata } = object;
  if ((metadata.finalizers?.includes(finalizer) ?? false) === present) return object;
  const others = (metadata.finalizers ?? []).filter((name) => name !== finalizer);
  const finalizers = present ? [...others, finalizer] : others;
  try {
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
    const stored = await client.patch(resource, metadata, patch, { metadataOnly: true });
    return { ...object, metadata: { ...metadata, finalizers, resourceVersion: stored.metadata.resourceVersion } };
  } catch (error) {
    if (!present && hasStatus(error, 404)) return object;
    throw error;
  }
}
