import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import type { SyncResult } from "../../apply/result.ts";
import type { Logger } from "../../kube/log.ts";

/** Logs what a sync repaired or let go of. The engine logs each deletion as it makes it. */
export function logWrites(log: Logger, subscription: string, { outcomes, pruned }: SyncResult): void {
  const write = (ref: ObjectRef, message: string): void =>
    log.info({ subscription, object: describeRef(ref) }, message);
  for (const { ref, verdict } of outcomes) if (verdict.state === "repaired") write(ref, "repaired drift");
  for (const { ref, why, isReleased } of pruned?.kept ?? []) if (isReleased) write(ref, why);
}

/** Logs the guarded objects that a Subscription leaves behind. */
export function logUnordered(log: Logger, subscription: string, { pruned }: SyncResult): void {
  const unordered = new Set(pruned?.unpermitted?.map(({ ref }) => ref));
  for (const { ref, why } of pruned?.kept ?? [])
    if (unordered.has(ref)) log.warn({ subscription, object: describeRef(ref) }, why);
}
