import type { KubeObject, ResourceOf } from "../../api/object.ts";
import { truncate } from "../../api/text.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { type StatusUpdate, updateStatus } from "../../kube/status.ts";

/** The hub and the agent write to the same objects, so conflicts are frequent and are retried after this many milliseconds. */
export const conflictRetry = 500;

/** `updateStatus`, with messages capped: they may quote an API server's answer of any length. */
export function reportStatus<T extends KubeObject>(
  cluster: Cluster,
  resource: ResourceOf<T>,
  object: T,
  update: StatusUpdate,
): Promise<T> {
  const conditions = update.conditions?.map((each) => ({ ...each, message: truncate(each.message, 2000) }));
  return updateStatus(cluster, { resource }, object, { ...update, conditions });
}
