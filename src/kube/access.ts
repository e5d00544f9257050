import { type KubeObject, type Named, type Resource, type ResourceOf, typeMeta } from "../api/object.ts";
import type { KubeClient } from "./client.ts";

const selfReviews: ResourceOf<KubeObject & { status?: { allowed?: boolean } }> = {
  group: "authorization.k8s.io",
  version: "v1",
  kind: "SelfSubjectAccessReview",
  plural: "selfsubjectaccessreviews",
  namespaced: false,
};

/** Asks the server whether the client's user has a right. Without a name, it asks about the whole namespace. */
export function isAllowed(
  client: KubeClient,
  verb: string,
  resource: Resource,
  { namespace, name }: Partial<Named>,
): Promise<boolean> {
  return reviewOwnAccess(client, { verb, group: resource.group, resource: resource.plural, namespace, name });
}

export interface ResourceAttributes extends Partial<Named> {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string;
}

export async function reviewOwnAccess(client: KubeClient, resourceAttributes: ResourceAttributes): Promise<boolean> {
  const review = { ...typeMeta(selfReviews), metadata: { name: "" }, spec: { resourceAttributes } };
  return (await client.create(selfReviews, review)).status?.allowed === true;
}
