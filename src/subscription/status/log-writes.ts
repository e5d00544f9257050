import type { ObjectRef } from "../../api/object.ts";
import { describeRef } from "../../api/object.ts";
import type { SyncResult } from "../../apply/result.ts";
import type { Logger } from "../../kube/log.ts";

/** Logs what a sync repaired, deleted or let go of. */
export function logWrites(log: Logger, subscription: string, { outcomes, pruned }: SyncResult): void {
  const write = (ref: ObjectRef, message: string): void =>
    log.info({ subscription, object: describeRef(ref) }, message);
  for (const { ref, verdict } of outcomes) if (verdict.state === "repaired") write(ref, "repaired drift");
  for (const ref of pruned?.deleted ?? []) write(ref, "deleted");
  for (const { ref, why, isReleased } of pruned?.kept ?? []) if (isReleased) write(ref, why);
}
