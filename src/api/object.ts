/** The shapes that every Kubernetes object shares. */

/** A set of field paths, as `managedFields` spells it: `{"f:spec": {"f:replicas": {}}}`. */
export interface FieldSet {
  [member: string]: FieldSet;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  time?: string;
  subresource?: string;
  fieldsType?: string;
  fieldsV1?: FieldSet;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

/** An object's identity. The version is no part of it, and `namespace` is empty for cluster-scoped kinds. */
export interface ObjectRef {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** Where the API server serves a kind. */
export interface Resource {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

/** Carries the TypeScript type of a resource's objects to the client's methods. */
export interface ResourceOf<T> extends Resource {
  readonly objectType?: T;
}

export interface Named {
  readonly namespace?: string | undefined;
  readonly name: string;
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function apiVersionOf({ group, version }: { group: string; version: string }): string {
  return group ? `${group}/${version}` : version;
}

export function typeMeta(resource: Resource): { apiVersion: string; kind: string } {
  return { apiVersion: apiVersionOf(resource), kind: resource.kind };
}

/** `Deployment.apps`, or plain `Secret` for the core group. */
export function groupKind({ group, kind }: { group: string; kind: string }): string {
  return group ? `${kind}.${group}` : kind;
}

export function isOfKind(ref: Pick<ObjectRef, "group" | "kind">, kind: Pick<ObjectRef, "group" | "kind">): boolean {
  return ref.kind === kind.kind && ref.group === kind.group;
}

/** Whether the text has the form that `groupKind` gives. A plural, such as `deployments.apps`, has not. */
export function isKindName(text: string): boolean {
  return /^[A-Z][A-Za-z0-9]*(\.[a-z0-9-]+)*$/.test(text);
}

export function refOf({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  return { group: splitApiVersion(apiVersion).group, kind, namespace: metadata.namespace ?? "", name: metadata.name };
}

/** A map key for an identity. It is never stored or parsed. */
export function refKey(ref: ObjectRef): string {
  return `${ref.group}\0${ref.kind}\0${ref.namespace}\0${ref.name}`;
}

/** `namespace/name`, or the bare name of a cluster-scoped object. */
export function fullName({ namespace, name }: Named): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseFullName(text: string, defaultNamespace = ""): { namespace: string; name: string } {
  const slash = text.indexOf("/");
  return slash < 0
    ? { namespace: defaultNamespace, name: text }
    : { namespace: text.slice(0, slash), name: text.slice(slash + 1) };
}

export function describeRef(ref: ObjectRef): string {
  return `${ref.kind} ${fullName(ref)}`;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Makes the garbage collector delete an object when `owner` goes. */
export function controllerReference({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  const reference = { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "" };
  return Object.assign(reference, { controller: true, blockOwnerDeletion: true });
}

/** Metadata that tells the server not to track who wrote which field. That is slow for long lists, and doubles small objects. */
export const untrackedFields: Pick<KubeObject["metadata"], "managedFields"> = { managedFields: [{}] };

export function isOwnedBy(object: Pick<KubeObject, "metadata"> | undefined, ownerUid: string | undefined): boolean {
  return object?.metadata.ownerReferences?.some(({ uid }) => uid === ownerUid) ?? false;
}
