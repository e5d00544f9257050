import { isDeepStrictEqual } from "node:util";
import { type Condition, type ConditionUpdate, toConditions, withConditions } from "../../api/conditions.ts";
import type { KubeObject, ResourceOf } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";

type Conditioned = KubeObject & { status?: { conditions?: Condition[] } };

/** Sets these conditions and keeps everyone else's, in their order. */
export function mergeConditions(
  existing: readonly Condition[],
  findings: readonly ConditionUpdate[],
  now: number,
): Condition[] {
  const short = findings.map((finding) => ({ ...finding, message: truncate(finding.message, 2000) }));
  const stamped = toConditions(short, existing, undefined, now).map(({ observedGeneration: _, ...rest }) => rest);
  return withConditions(existing, stamped);
}

/** Writes nothing if nothing would change. The hub and the agent share the list, so a stale `object` throws a 409. */
export async function writeStatus<T extends Conditioned>(
  { client, clock }: Cluster,
  resource: ResourceOf<T>,
  object: T,
  findings: readonly ConditionUpdate[],
  changedFields: object = {},
): Promise<T> {
  const before = object.status?.conditions ?? [];
  const conditions = mergeConditions(before, findings, clock.now());
  if (isDeepStrictEqual(conditions, before) && Object.keys(changedFields).length === 0) return object;
  const { uid, resourceVersion } = object.metadata;
  const patch = { metadata: { uid, resourceVersion }, status: { ...changedFields, conditions } };
  return client.patch(resource, object.metadata, patch, { subresource: "status" });
}

/** A write that lost a race is no failure: look again shortly, when the cache has caught up. */
export async function retryingConflicts(
  { clock }: Cluster,
  work: Promise<number | undefined>,
): Promise<number | undefined> {
  try {
    return await work;
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    return clock.now() + 500;
  }
}
