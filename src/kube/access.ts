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
export async function isAllowed(
  client: KubeClient,
  verb: string,
  resource: Resource,
  { namespace, name }: Partial<Named>,
): Promise<boolean> {
  const resourceAttributes = { verb, group: resource.group, resource: resource.plural, namespace, name };
  const review = { ...typeMeta(selfReviews), metadata: { name: "" }, spec: { resourceAttributes } };
  return (await client.create(selfReviews, review)).status?.allowed === true;
}
