import { isDeepStrictEqual } from "node:util";
import { type Condition, type ConditionUpdate, toConditions, withConditions } from "../api/conditions.ts";
import { asStored } from "../api/json.ts";
import type { KubeObject, ResourceOf } from "../api/object.ts";
import type { KubeClient } from "./client.ts";
import type { Cluster } from "./cluster.ts";
import { ignoreNotFound } from "./errors.ts";

/** Where and how a controller writes one kind's status. */
export interface StatusTarget<T extends KubeObject> {
  readonly resource: ResourceOf<T>;
  /** Is given the stored object, so that the next reconcile sees the write even if the watch lags. */
  readonly cache?: { assume(stored: T): unknown };
  readonly manager?: string;
  /**
   * Writes even if the object has changed since it was read, which by default is a 409. A replacement still fails
   * on an object with another UID. A merge patch cannot ask for that: the server ignores its UID.
   */
  readonly anyVersion?: boolean;
  /** Replaces the whole status. By default the write is a merge patch, in which null removes a field. */
  readonly replace?: boolean;
  /** Spares downloading a large object again. The result then has the status as it was sent. */
  readonly metadataOnly?: boolean;
}

export interface StatusUpdate {
  /** Top-level fields of the status. Those left out stay as they are. */
  readonly fields?: object;
  /** Conditions of other types stay as they are. */
  readonly conditions?: readonly ConditionUpdate[];
  readonly observedGeneration?: number;
  /** Throw a 404 if the object is gone. By default that counts as nothing to update. */
  readonly mustExist?: boolean;
}

/** Sets fields and conditions, and returns the stored object. If nothing would change, it returns `object` and sends no request. */
export async function updateStatus<T extends KubeObject>(
  { client, clock }: Pick<Cluster, "client" | "clock">,
  target: StatusTarget<T>,
  object: T,
  { fields, conditions: updates = [], observedGeneration, mustExist }: StatusUpdate,
): Promise<T> {
  const current = (object.status ?? {}) as { conditions?: Condition[]; [field: string]: unknown };
  const before = current.conditions ?? [];
  const conditions = withConditions(before, toConditions(updates, before, observedGeneration, clock.now()));
  const changes = { ...fields, ...(updates.length > 0 && { conditions }) };
  const status = asStored(target.replace ? { ...current, ...changes } : changes);
  if (isDeepStrictEqual(target.replace ? status : { ...current, ...status }, current)) return object;

  const written = writeStatus(client, target, object, status);
  return mustExist ? written : ((await written.catch(ignoreNotFound)) ?? object);
}

/** Sends one status write, for a caller that has decided that it is needed. Returns the stored object; every failure throws. */
export async function writeStatus<T extends KubeObject>(
  client: KubeClient,
  { resource, cache, manager, anyVersion, replace, metadataOnly }: StatusTarget<T>,
  object: T,
  status: unknown,
): Promise<T> {
  const { metadata } = object;
  const resourceVersion = anyVersion ? undefined : metadata.resourceVersion;
  const options = { subresource: "status", manager, metadataOnly };
  const send = (): Promise<T> => {
    if (!replace) return client.patch(resource, metadata, { metadata: { resourceVersion }, status }, options);
    if (resourceVersion) return client.replace(resource, { ...object, status }, options);
    const patch = [
      { op: "test", path: "/metadata/uid", value: metadata.uid },
      { op: "add", path: "/status", value: status },
    ];
    return client.patch(resource, metadata, patch, options);
  };
  const answer = await send();
  let stored = answer;
  if (metadataOnly) {
    const merged = asStored({ ...(!replace && (object.status as object)), ...(status as object) });
    stored = { ...object, metadata: { ...metadata, resourceVersion: answer.metadata.resourceVersion }, status: merged };
  }
  cache?.assume(stored);
  return stored;
}
