import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { cached } from "../../../api/collections.ts";
import { toJson } from "../../../api/json.ts";
import { installedKinds } from "../../../api/kinds.ts";
import {
  apiVersionOf,
  fullName,
  groupKind,
  type KubeObject,
  type ObjectRef,
  type Resource,
  refOf,
  splitApiVersion,
} from "../../../api/object.ts";
import { mergePatched } from "../../../apply/fields/diff.ts";
import { fieldsDeclaredIn } from "../../../apply/fields/merge.ts";
import { type ApiRequest, Connection } from "../../../kube/connection.ts";
import { ApiError } from "../../../kube/errors.ts";
import type { ClusterAccess } from "../../../kube/kubeconfig.ts";
import { compileSelection } from "../../../kube/selection.ts";

export const noAccess: ClusterAccess = {
  cluster: { name: "offline", server: "offline:", skipTLSVerify: false },
  user: { name: "offline" },
  namespace: "",
};

/** Adds to an object what others would. `isStored` is false for a dry run. */
export type Complete = (object: KubeObject, isStored: boolean) => KubeObject;

const address = /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?$/;
const plurals = new Map(installedKinds.map((each) => [groupKind(each), each.plural]));

/**
 * The objects of a hub, in memory, behind the client that the real decisions use. It opens no connection. It holds each
 * object as it was written, and defaults, validates and forbids nothing: a plan with no cluster cannot know those.
 */
export class MemoryApi extends Connection {
  readonly #complete: Complete;
  /** By apiVersion, then by kind. */
  readonly #kinds = new Map<string, Map<string, Resource>>();
  /** By `plural.group`, then by full name. */
  readonly #collections = new Map<string, Map<string, KubeObject>>();
  /** The engine takes version 1 to be no object's. */
  #version = 1;

  constructor(complete: Complete) {
    super(noAccess);
    this.#complete = complete;
  }

  serve(apiVersion: string, kind: string, namespaced: boolean): void {
    const { group, version } = splitApiVersion(apiVersion);
    const resource = { group, version, kind, plural: pluralOf({ group, kind }), namespaced };
    cached(this.#kinds, apiVersion, () => new Map()).set(kind, resource);
  }

  find(apiVersion: string, kind: string): Resource | undefined {
    return this.#kinds.get(apiVersion)?.get(kind);
  }

  get(ref: ObjectRef): KubeObject | undefined {
    return this.#collection(ref.group, pluralOf(ref)).get(fullName(ref));
  }

  /** Stores an object as it is given. */
  put(object: KubeObject): void {
    const ref = refOf(object);
    this.#write(this.#collection(ref.group, pluralOf(ref)), object, true);
  }

  remove(ref: ObjectRef): void {
    this.#collection(ref.group, pluralOf(ref)).delete(fullName(ref));
  }

  override async json<T>(request: ApiRequest): Promise<T> {
    // A copy, as over a real connection.
    return JSON.parse(toJson(this.#answer(request)));
  }

  /** Nothing changes while it is watched. */
  override async *lines({ signal = this.closed }: ApiRequest): AsyncGenerator<string> {
    if (!signal.aborted) await once(signal, "abort");
    yield* [];
  }

  #answer({ method, path, query = {}, headers = {}, body }: ApiRequest): unknown {
    if (path === "/apis") return { groups: this.#groups() };
    const [, group = "", version = "", namespace, plural, name] =
      address.exec(path)?.map((part) => part && decodeURIComponent(part)) ?? [];
    if (!plural) return { resources: this.#resources(apiVersionOf({ group, version })) };
    if (group === "authorization.k8s.io") return { status: { allowed: true } };

    const collection = this.#collection(group, plural);
    const isStored = !query.dryRun;
    if (method === "GET" && !name) {
      const items = [...collection.values()].filter(compileSelection({ ...query, namespace }));
      return { items, metadata: { resourceVersion: String(this.#version) } };
    }
    const sent = body as KubeObject;
    const key = fullName({ namespace, name: name ?? sent.metadata.name });
    const current = collection.get(key);
    const isApply = headers["Content-Type"]?.includes("apply");
    if (!current && method !== "POST" && !isApply) throw new ApiError(404, { details: { name, kind: plural } });
    if (method === "GET") return current;
    if (method === "DELETE") return isStored && collection.delete(key);

    const expected = sent.metadata?.resourceVersion;
    if (current && (method === "POST" || (expected && expected !== current.metadata.resourceVersion)))
      throw new ApiError(409, { message: `${plural} "${key}" is not as it was read` });
    if (method === "PATCH" && !isApply) {
      // The engine sends a JSON patch only to tidy what a server has kept, and here there is no such thing.
      const patched = mergePatched(current, Array.isArray(body) ? {} : body);
      return this.#write(collection, patched as KubeObject, isStored);
    }
    const entry = { manager: String(query.fieldManager), operation: "Apply", apiVersion: sent.apiVersion };
    const managedFields = isApply ? [{ ...entry, fieldsV1: fieldsDeclaredIn(sent) }] : undefined;
    return this.#write(collection, { ...sent, metadata: { ...sent.metadata, namespace, managedFields } }, isStored);
  }

  #write(collection: Map<string, KubeObject>, object: KubeObject, isStored: boolean): KubeObject {
    const key = fullName(object.metadata);
    const current = collection.get(key);
    const uid = current?.metadata.uid ?? randomUUID();
    const metadata = { ...object.metadata, uid, resourceVersion: String(++this.#version) };
    const written = this.#complete({ status: current?.status, ...object, metadata }, isStored);
    if (isStored) collection.set(key, written);
    return written;
  }

  #collection(group: string, plural: string): Map<string, KubeObject> {
    return cached(this.#collections, `${plural}.${group}`, () => new Map());
  }

  #groups(): unknown[] {
    const groups = new Map<string, { version: string }[]>();
    for (const { group, version } of Array.from(this.#kinds.keys(), splitApiVersion))
      if (group) cached(groups, group, () => []).push({ version });
    return Array.from(groups, ([name, versions]) => ({ name, versions }));
  }

  #resources(apiVersion: string): unknown[] {
    return [...(this.#kinds.get(apiVersion)?.values() ?? [])].flatMap(({ plural, kind, namespaced }) =>
      [plural, `${plural}/status`].map((name) => ({ name, kind, namespaced, verbs: ["list", "delete"] })),
    );
  }
}

/** It only has to be the same for every request. */
function pluralOf(kind: Pick<ObjectRef, "group" | "kind">): string {
  return plurals.get(groupKind(kind)) ?? `${kind.kind.toLowerCase()}s`;
}
