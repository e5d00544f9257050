import type { KubeObject, OwnerReference } from "../object.ts";

/** Makes the garbage collector delete an object when `owner` goes. */
export function controllerReference({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  const reference = { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "" };
  return Object.assign(reference, { controller: true, blockOwnerDeletion: true });
}
