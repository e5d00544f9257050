import { apiServices } from "../api/builtin.ts";
import { cached } from "../api/collections.ts";
import { valueAt } from "../api/field-path.ts";
import { inventories } from "../api/inventory.ts";
import { fieldManager } from "../api/keys.ts";
import type { KubeObject, Named, ObjectRef, Resource, ResourceOf } from "../api/object.ts";
import { groupKind, refKey } from "../api/object.ts";
import { messageOf } from "../api/problem.ts";
import { type JsonPatch, KubeClient, type Preconditions, type WriteOptions } from "../kube/client.ts";
import { type ApiRequest, Connection } from "../kube/connection.ts";
import { ApiError, hasStatus, missingRightIn } from "../kube/errors.ts";
import { mergePatched } from "./fields/diff.ts";
import { allFields } from "./fields/field-sets.ts";
import { fieldsAppliedBy } from "./fields/managed-fields.ts";
import { merge } from "./fields/merge.ts";
import { isSecret } from "./rules/kinds.ts";

/** What one object was, and what the writes of a dry run would make of it. */
export interface DryRunWrite {
  readonly ref: ObjectRef;
  readonly resource: Resource;
  readonly before: KubeObject | undefined;
  /** The server's answer. Where it gave none, this is worked out here, and so has no defaults. */
  readonly after: KubeObject;
  /** Why the server gave none. */
  readonly unchecked?: string;
}

export interface DryRunDeletion {
  readonly before: KubeObject | undefined;
  readonly unchecked?: string;
  /** The server's refusal. It is not thrown, since an earlier step of the same sync may lift it. */
  readonly denial?: string;
}

/** What the clients of one dry run have found. Maps are by `refKey`. */
export class DryRunRecord {
  /** An agent runs it for someone else, who must be able to change nothing and to learn no secret. */
  readonly isVerification: boolean;
  readonly writes = new Map<string, DryRunWrite>();
  readonly rejected = new Map<string, DryRunWrite>();
  readonly deletions = new Map<string, DryRunDeletion>();
  /** The objects that may not be read, each with the reason. They look absent. */
  readonly unread = new Map<string, string>();
  /** Rights that were found missing, so that each is asked for once and not for every object. */
  readonly missingRights = new Map<string, string>();
  readonly aggregated = new Map<string, Promise<boolean>>();

  constructor(isVerification = false) {
    this.isVerification = isVerification;
  }
}

/** The last line of defence: it sends no write that is not a dry run, whatever its client is asked to do. */
export class DryRunConnection extends Connection {
  override async json<T>(request: ApiRequest): Promise<T> {
    const { method, path, query, body } = request;
    const isDry = query?.dryRun === "All" && (method !== "DELETE" || String(valueAt(body, ["dryRun"])) === "All");
    if (method !== "GET" && !isDry) throw new Error(`${method} ${path} is no dry run, and was not sent`);
    return super.json(request);
  }
}

type Attempt<T> = { result: T } | { unchecked: string };

/** Lets the pipeline run for real against a server that stores nothing: each write is a dry run, or is not sent. */
export class DryRunClient extends KubeClient {
  override readonly isDryRun = true;
  readonly record: DryRunRecord;

  constructor(connection: Connection, impersonating?: string, record = new DryRunRecord()) {
    super(connection, impersonating);
    this.record = record;
  }

  override asServiceAccount(namespace: string, name: string): KubeClient {
    return new DryRunClient(this.connection, super.asServiceAccount(namespace, name).impersonating, this.record);
  }

  override async get<T = KubeObject>(resource: ResourceOf<T>, target: Named): Promise<T | undefined> {
    // An inventory that looked absent would hide every deletion.
    if (resource === inventories) return super.get(resource, target);
    const read = await this.#attempt("get", resource, target, () => super.get(resource, target));
    if ("result" in read) return read.result;
    if (this.impersonating) return new DryRunClient(this.connection, undefined, this.record).get(resource, target);
    this.record.unread.set(refKey(refTo(resource, target)), read.unchecked);
    return undefined;
  }

  override apply<T extends KubeObject>(resource: ResourceOf<T>, object: T, options: WriteOptions = {}): Promise<T> {
    const send = (): Promise<T> => super.apply(resource, object, asDryRun(options));
    return this.#write(resource, object.metadata, options, send, (before) => {
      if (!before) return object;
      const { resourceVersion = before.metadata.resourceVersion } = object.metadata;
      if (resourceVersion !== before.metadata.resourceVersion) throw new ApiError(409, {});
      return merge(before, object, fieldsAppliedBy(before, fieldManager), allFields(before));
    });
  }

  override patch<T = KubeObject>(
    resource: ResourceOf<T>,
    target: Named,
    patch: JsonPatch | object,
    options: WriteOptions = {},
  ): Promise<T> {
    const send = (): Promise<T> => super.patch(resource, target, patch, asDryRun(options));
    return this.#write(resource, target, options, send, (before) =>
      mergePatched(before ?? { metadata: { ...target } }, Array.isArray(patch) ? {} : patch),
    );
  }

  override async create<T extends KubeObject>(
    resource: ResourceOf<T>,
    object: T,
    options: WriteOptions = {},
  ): Promise<T> {
    if (resource === inventories) return object;
    const send = (): Promise<T> => super.create(resource, object, asDryRun(options));
    // A review has no name, and is not stored.
    return object.metadata?.name ? this.#write(resource, object.metadata, options, send, () => object) : send();
  }

  override async replace<T extends KubeObject>(_resource: ResourceOf<T>, object: T): Promise<T> {
    return object;
  }

  override async delete(resource: Resource, target: Named, preconditions?: Preconditions): Promise<void> {
    if (resource === inventories) return;
    const key = refKey(refTo(resource, target));
    const send = (): Promise<void> => this.sendDelete(resource, target, { preconditions, dryRun: true });
    // An account may have the right to delete what it may not read.
    const before = await this.get<KubeObject>(resource, target).catch((error: unknown) => {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    });
    try {
      const unsent = this.record.unread.get(key) ?? ((await this.#isAggregated(resource)) ? aggregated : undefined);
      const answer = unsent ? { unchecked: unsent } : await this.#attempt("delete", resource, target, send);
      this.record.deletions.set(key, { before, unchecked: "unchecked" in answer ? answer.unchecked : undefined });
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 409) throw error;
      this.record.deletions.set(key, { before, denial: error.message });
    }
  }

  async #write<T>(
    resource: Resource,
    target: Named,
    options: WriteOptions,
    send: () => Promise<T>,
    predict: (before: KubeObject | undefined) => unknown,
  ): Promise<T> {
    const { writes, rejected } = this.record;
    const ref = refTo(resource, target);
    const before = await this.get<KubeObject>(resource, target);
    const common = { ref, resource, before };
    try {
      const unsent = await this.#whyUnsent(resource, ref, before);
      const answer = unsent ? { unchecked: unsent } : await this.#attempt("write", resource, target, send);
      const after = ("result" in answer ? answer.result : predict(before)) as KubeObject;
      const unchecked = "unchecked" in answer ? answer.unchecked : undefined;
      // The engine's own dry runs are questions, and no part of what it would write.
      if (!options.dryRun) writes.set(refKey(ref), { ...common, after, unchecked });
      return after as T;
    } catch (error) {
      if (error instanceof ApiError && error.status !== 409 && !options.dryRun) {
        rejected.set(refKey(ref), { ...common, after: predict(before) as KubeObject });
        writes.delete(refKey(ref));
      }
      throw error;
    }
  }

  async #whyUnsent(resource: Resource, ref: ObjectRef, before: KubeObject | undefined): Promise<string | undefined> {
    if (!this.record.isVerification) return this.record.unread.get(refKey(ref));
    if (isSecret(ref) && before?.immutable) return "it is an immutable Secret, so the answer would confirm its values";
    return (await this.#isAggregated(resource)) ? aggregated : undefined;
  }

  /** Tells the server's verdict on the object from what only keeps a dry run from getting one. */
  async #attempt<T>(verb: string, resource: Resource, target: Named, send: () => Promise<T>): Promise<Attempt<T>> {
    const { missingRights, isVerification } = this.record;
    const right = [verb, groupKind(resource), target.namespace, this.impersonating].join();
    const known = missingRights.get(right);
    if (known) return { unchecked: known };
    try {
      return { result: await send() };
    } catch (error) {
      // The sync would have made the namespace first.
      if (hasStatus(error, 404) && error.details.kind === "namespaces")
        return { unchecked: "its namespace is not there yet" };
      if (hasStatus(error, 400) && /does not support dry run/.test(error.message)) return { unchecked: error.message };
      // An agent's rights are those that the sync will have.
      const missing = isVerification ? undefined : missingRightIn(messageOf(error), this.impersonating);
      if (!missing) throw error;
      missingRights.set(right, missing);
      return { unchecked: missing };
    }
  }

  /** Only the API server itself is sure to honour a dry run. Unknown counts as aggregated. */
  #isAggregated({ group, version }: Resource): Promise<boolean> {
    const name = `${version}.${group}`;
    return cached(this.record.aggregated, name, async () => {
      if (!group) return false;
      const registration = new KubeClient(this.connection).get(apiServices, { name });
      return registration.then((found) => Boolean(found?.spec?.service)).catch(() => true);
    });
  }
}

const aggregated = "an aggregated API server may serve it, and might not honour a dry run";

function asDryRun(options: WriteOptions): WriteOptions {
  return { ...options, dryRun: true, metadataOnly: false };
}

function refTo({ group, kind }: Resource, { namespace = "", name }: Named): ObjectRef {
  return { group, kind, namespace, name };
}
