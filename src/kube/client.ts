import { fieldManager } from "../api/keys.ts";
import { type KubeObject, type Named, type Resource, type ResourceOf, typeMeta } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import type { ApiRequest, Connection } from "./connection.ts";
import { ApiError, ignoreNotFound } from "./errors.ts";
import { Restores } from "./restores.ts";

export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Ask for `metadata` alone, which spares both sides the rest of each object. */
  metadataOnly?: boolean;
}

export interface WriteOptions {
  subresource?: string;
  dryRun?: boolean;
  manager?: string;
  /** For an apply. When false, a field that another manager holds is a conflict. */
  force?: boolean;
  /** The response holds only `metadata`. The write is unaffected. */
  metadataOnly?: boolean;
}

export interface Preconditions {
  uid?: string;
  resourceVersion?: string;
}

export interface ListPage<T> {
  items: T[];
  resourceVersion: string;
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export type JsonPatch = { op: "add" | "replace" | "remove" | "test"; path: string; value?: unknown }[];

const pageSize = 500;
export const shortestWatchSeconds = 120;

/** The API server's verbs, typed by resource. */
export class KubeClient {
  readonly connection: Connection;
  /** The user whose rights requests have, where that is not the connection's own. */
  readonly impersonating: string | undefined;
  /** Noticed by the informers that use this client. */
  readonly restores = new Restores();
  /** Nothing that it writes is stored, so no write sees the effect of an earlier one. */
  readonly isDryRun: boolean = false;

  constructor(connection: Connection, impersonating?: string) {
    this.connection = connection;
    this.impersonating = impersonating;
  }

  asServiceAccount(namespace: string, name: string): KubeClient {
    return new KubeClient(this.connection, `system:serviceaccount:${namespace}:${name}`);
  }

  /** Undefined means that the server said "not found". Any other failure throws. */
  async get<T = KubeObject>(resource: ResourceOf<T>, target: Named): Promise<T | undefined> {
    return this.#json<T>({ method: "GET", path: objectPath(resource, target) }).catch(ignoreNotFound);
  }

  async list<T = KubeObject>(resource: ResourceOf<T>, selection: Selection = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(resource, selection)) items.push(...page.items);
    return items;
  }

  async *pages<T>(resource: ResourceOf<T>, selection: Selection, signal?: AbortSignal): AsyncGenerator<ListPage<T>> {
    const { namespace, labelSelector, fieldSelector } = selection;
    let next: string | undefined;
    do {
      const page = await this.#json<{ items: T[] | null; metadata: { resourceVersion: string; continue?: string } }>({
        method: "GET",
        path: collectionPath(resource, namespace),
        query: { labelSelector, fieldSelector, limit: pageSize, continue: next },
        headers: accept(selection, "PartialObjectMetadataList"),
        signal,
      });
      // Items of built-in lists do not state their own type.
      const items = (page.items ?? []).map((item) => ({ ...typeMeta(resource), ...item }));
      yield { items, resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    } while (next);
  }

  /** How far the server's history has got, at the price of one object's metadata. */
  async currentVersion(resource: Resource, selection: Selection, signal: AbortSignal): Promise<string> {
    const { namespace, labelSelector, fieldSelector } = selection;
    const { metadata } = await this.#json<{ metadata: { resourceVersion: string } }>({
      method: "GET",
      path: collectionPath(resource, namespace),
      query: { labelSelector, fieldSelector, limit: 1 },
      headers: accept({ metadataOnly: true }, "PartialObjectMetadataList"),
      signal,
    });
    return metadata.resourceVersion;
  }

  /** Yields changes after `resourceVersion` until the server ends the watch. Throws a 410 when that version has expired. */
  async *watch<T>(
    resource: ResourceOf<T>,
    selection: Selection,
    resourceVersion: string,
    signal: AbortSignal,
  ): AsyncGenerator<WatchEvent<T>> {
    const { namespace, labelSelector, fieldSelector } = selection;
    // Spread out, so that watches which began together do not all reconnect together.
    const timeoutSeconds = Math.round(shortestWatchSeconds * (1 + Math.random()));
    const request = this.#identified({
      method: "GET",
      path: collectionPath(resource, namespace),
      query: { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds, labelSelector, fieldSelector },
      headers: accept(selection, "PartialObjectMetadata"),
      signal,
    });
    for await (const line of this.connection.lines(request, (timeoutSeconds + 15) * 1000)) {
      if (!line) continue;
      const event = JSON.parse(line);
      if (event.type === "ERROR") throw new ApiError(event.object.code, event.object);
      yield event;
    }
  }

  async create<T extends KubeObject>(resource: ResourceOf<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const path = collectionPath(resource, object.metadata.namespace);
    return this.#write({ method: "POST", path, body: object }, options);
  }

  async replace<T extends KubeObject>(resource: ResourceOf<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const path = objectPath(resource, object.metadata, options.subresource);
    return this.#write({ method: "PUT", path, body: object }, options);
  }

  /** Server-side apply. By default it takes the fields it names from any other manager. */
  async apply<T extends KubeObject>(resource: ResourceOf<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const path = objectPath(resource, object.metadata, options.subresource);
    const headers = { "Content-Type": "application/apply-patch+yaml" };
    // An apply refuses unknown fields regardless. Validation would only parse it again, for repeated keys that ours never has.
    const query = { force: options.force ?? true, fieldValidation: "Ignore" };
    return this.#write({ method: "PATCH", path, headers, query, body: object }, options);
  }

  /** An array is a JSON patch; anything else is a merge patch. */
  async patch<T = KubeObject>(
    resource: ResourceOf<T>,
    target: Named,
    patch: JsonPatch | object,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = objectPath(resource, target, options.subresource);
    const headers = { "Content-Type": `application/${Array.isArray(patch) ? "json" : "merge"}-patch+json` };
    return this.#write({ method: "PATCH", path, headers, body: patch }, options);
  }

  /** An object that is already gone counts as deleted. A failed precondition throws a 409. */
  async delete(
    resource: Resource,
    target: Named,
    preconditions: Preconditions = {},
    propagationPolicy: "Background" | "Orphan" = "Background",
  ): Promise<void> {
    await this.sendDelete(resource, target, { preconditions, propagationPolicy });
  }

  protected async sendDelete(
    resource: Resource,
    target: Named,
    { dryRun, ...options }: { preconditions?: Preconditions; propagationPolicy?: string; dryRun?: boolean },
  ): Promise<void> {
    // With a body, the server reads its options from there alone. The query is for whatever stands in between.
    const body = { apiVersion: "v1", kind: "DeleteOptions", ...options, ...(dryRun && { dryRun: ["All"] }) };
    const query = dryRun ? { dryRun: "All" } : undefined;
    await this.#json({ method: "DELETE", path: objectPath(resource, target), query, body }).catch(ignoreNotFound);
  }

  #write<T>(request: ApiRequest, options: WriteOptions): Promise<T> {
    return this.#json({
      ...request,
      query: {
        ...request.query,
        fieldManager: options.manager ?? fieldManager,
        dryRun: options.dryRun ? "All" : undefined,
      },
      headers: { ...request.headers, ...accept(options, "PartialObjectMetadata") },
    });
  }

  #json<T>(request: ApiRequest): Promise<T> {
    return this.connection.json(this.#identified(request));
  }

  #identified(request: ApiRequest): ApiRequest {
    if (!this.impersonating) return request;
    return { ...request, headers: { ...request.headers, "Impersonate-User": this.impersonating } };
  }
}

function accept({ metadataOnly }: { metadataOnly?: boolean }, kind: string): Record<string, string> {
  return metadataOnly ? { Accept: `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json` } : {};
}

export function groupVersionPath(group: string, version: string): string {
  return group ? `/apis/${segment(group)}/${segment(version)}` : `/api/${segment(version)}`;
}

function collectionPath(resource: Resource, namespace: string | undefined): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${groupVersionPath(resource.group, resource.version)}${scope}/${resource.plural}`;
}

function objectPath(resource: Resource, { namespace, name }: Named, subresource?: string): string {
  const path = `${collectionPath(resource, namespace)}/${segment(name)}`;
  return subresource ? `${path}/${subresource}` : path;
}

/** Names come from users' files, and must never change which path is addressed. */
function segment(name: string): string {
  if (!name || name === "." || name === ".." || /[/%]/.test(name)) {
    throw new Problem(
      "InvalidName",
      `"${name}" is not a valid name: it may not be empty, "." or "..", or contain "/" or "%"`,
    );
  }
  return encodeURIComponent(name.toWellFormed());
}
