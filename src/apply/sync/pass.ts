import { type ObjectRef, refKey } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { ConnectionError } from "../../kube/errors.ts";
import type { InventoryStore } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { RelatedView } from "../live/related-cache.ts";
import type { Policy } from "../policy.ts";
import type { PruneResult } from "../result.ts";
import { failed, type ObjectVerdict } from "../result.ts";
import type { Declared } from "../rules/declaration.ts";
import type { RelatedKind } from "../rules/related-health.ts";
import type { Retries } from "./retries.ts";

/** How many objects of one stage are written at a time. */
export const writeConcurrency = 32;

/** What the steps of one sync share. */
export interface Pass {
  readonly cluster: Cluster;
  readonly policy: Policy;
  readonly inventory: InventoryStore;
  /** All that this sync declares, by `refKey`. */
  readonly declared: ReadonlyMap<string, Declared>;
  readonly retries: Retries;
  /** A user asked for this sync. */
  readonly requested: boolean;
  readonly signal: AbortSignal;
  /** The results of dry runs, each valid while the object and its declaration stay as they were. */
  readonly driftChecks: Map<string, { state: string; verdict: ObjectVerdict }>;
  view(resource: ServedResource): Promise<KindView>;
  /** What the objects that a health depends on say, by the name that it knows them by. Throws if they cannot be listed. */
  related(kind: RelatedKind, namespace: string): Promise<RelatedView>;
  /** Asks for another sync when anything at all happens to this object. */
  follow(key: string): void;
}

/** Runs one step of each object's removal, concurrently. Returns the failures, which are retried with backoff. */
export async function attemptRemovals<T extends { ref: ObjectRef }>(
  { retries, cluster, signal }: Pass,
  objects: readonly T[],
  step: (object: T) => Promise<void>,
): Promise<PruneResult["failed"]> {
  const failures: { ref: ObjectRef; message: string }[] = [];
  const attempt = async (object: T): Promise<void> => {
    const { ref } = object;
    const recent = retries.recentFailure(refKey(ref), "delete", cluster.clock.now());
    if (recent) return void failures.push({ ref, message: recent.message });
    try {
      await step(object);
    } catch (error) {
      if (error instanceof ConnectionError) throw error;
      retries.fail(refKey(ref), "delete", failed("PruneFailed", messageOf(error)), cluster.clock.now());
      failures.push({ ref, message: messageOf(error) });
    }
  };
  await forEachConcurrently(objects, writeConcurrency, attempt, signal);
  signal.throwIfAborted();
  return failures;
}
