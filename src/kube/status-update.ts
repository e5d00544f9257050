import { isDeepStrictEqual } from "node:util";
import { type Condition, type ConditionUpdate, toConditions, withConditions } from "../api/conditions.ts";
import type { KubeObject, ResourceOf } from "../api/object.ts";
import type { Cluster } from "./cluster.ts";
import { ignoreNotFound } from "./errors.ts";
import type { Informer } from "./informer.ts";

export interface StatusUpdate {
  /** Top-level fields of the status. Those left out stay as they are. */
  readonly fields?: Record<string, unknown>;
  /** Conditions of other types stay as they are. */
  readonly findings?: readonly ConditionUpdate[];
  readonly observedGeneration?: number;
}

/** Patches an object's status unless it already reads so. Throws a 409 if the object has changed since it was read. */
export async function updateStatus<T extends KubeObject>(
  { client, clock }: Cluster,
  { resource, cache }: { resource: ResourceOf<T>; cache: Informer<T> },
  object: T,
  { fields, findings, observedGeneration }: StatusUpdate,
): Promise<void> {
  const current = (object.status ?? {}) as { conditions?: Condition[]; [field: string]: unknown };
  const before = current.conditions ?? [];
  const stamped = toConditions(findings ?? [], before, observedGeneration, clock.now());
  const conditions = findings && withConditions(before, stamped);
  // As the server will store it, without undefined members.
  const status: Record<string, unknown> = JSON.parse(JSON.stringify({ ...fields, conditions }));
  if (Object.entries(status).every(([field, value]) => isDeepStrictEqual(current[field], value))) return;

  const { uid, resourceVersion } = object.metadata;
  const patch = { metadata: { uid, resourceVersion }, status };
  const stored = await client.patch(resource, object.metadata, patch, { subresource: "status" }).catch(ignoreNotFound);
  if (stored) cache.assume(stored);
}
