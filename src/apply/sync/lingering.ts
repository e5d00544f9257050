import { timestamp } from "../../api/conditions.ts";
import { type ObjectRef, refKey } from "../../api/object.ts";
import { firstFew } from "../../api/text.ts";
import { deletionTimeout, judgeDeletion } from "../../verdict/verdict.ts";
import type { LiveObject } from "../live/live-object.ts";
import type { LingeringObject } from "../result.ts";
import { isContainer } from "../rules/kinds.ts";
import { isAwaited } from "./cluster-removal.ts";
import type { Pass } from "./pass.ts";

/** Taking a cluster down is slow when nothing is wrong. */
const clusterDeletionTimeout = 60 * 60_000;

/** How long the deletion of these objects may take before it counts as stuck. */
export function deletionTimeoutOf(refs: readonly ObjectRef[]): number {
  return refs.some(isAwaited) ? clusterDeletionTimeout : deletionTimeout;
}

/** Whether an object may outlast its deletion. The API server itself holds a Namespace or a CRD until it is empty. */
export function mayLinger(ref: ObjectRef, live: LiveObject): boolean {
  return live.finalizers !== undefined || isContainer(ref);
}

/** Says why a deleted object is still there, and asks for a sync when that changes or has lasted too long. */
export function awaitDeletion(pass: Pass, ref: ObjectRef, { finalizers, deletedAt }: LiveObject): LingeringObject {
  const now = pass.cluster.clock.now();
  const why = finalizers
    ? `it waits for its finalizers (${firstFew(finalizers, 5, ", ")})`
    : `it waits for ${isContainer(ref) ? "its contents to go" : "its grace period to end"}`;
  const timeout = deletionTimeoutOf([ref]);
  const { state, message, changesAt } = judgeDeletion(deletedAt ?? timestamp(now), why, now, timeout);
  pass.follow(refKey(ref));
  if (changesAt) pass.retries.wakeAt(changesAt);
  return state === "failed"
    ? { ref, reason: "DeletionStuck", message }
    : { ref, reason: "Terminating", message: `it is being deleted: ${message}` };
}
