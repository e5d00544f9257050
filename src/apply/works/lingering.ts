import { judgeDeletion } from "../../verdict/verdict.ts";
import { deletionTimeoutOf } from "../sync/lingering.ts";
import type { Work } from "./work.ts";

/** What is still on the cluster although the work has let go of it. With `changesAt`, ask again then. */
export function lingeringOf(work: Work, now: number): (Work["lingering"] & { changesAt?: number }) | undefined {
  const { name, deletedAt, manifests } = work;
  if (!deletedAt) return work.lingering;
  // An agent keeps its finalizer on a deleted work until the objects are gone.
  const timeout = deletionTimeoutOf(Array.from(manifests.values(), ({ ref }) => ref));
  const { state, message, changesAt } = judgeDeletion(deletedAt, "its objects are being deleted", now, timeout);
  const reason = state === "failed" ? "DeletionStuck" : "Terminating";
  return { reason, message: `ManifestWork ${name}: ${message}`, changesAt };
}
