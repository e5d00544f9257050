import { type ObjectRef, refKey } from "../../api/object.ts";
import { messageOf } from "../../api/problem.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ServedResource } from "../../kube/discovery.ts";
import { ConnectionError } from "../../kube/errors.ts";
import type { InventoryStore } from "../inventory/store.ts";
import type { KindView } from "../live/live-cache.ts";
import type { Policy } from "../policy.ts";
import { failed, type Verdict } from "../result.ts";
import type { Retries } from "./retries.ts";

/** How many objects of one stage are written at a time. */
export const writeConcurrency = 16;

/** What the steps of one sync share. */
export interface Pass {
  readonly cluster: Cluster;
  readonly policy: Policy;
  readonly inventory: InventoryStore;
  readonly retries: Retries;
  /** A user asked for this sync. */
  readonly requested: boolean;
  readonly signal: AbortSignal;
  /** Findings that cost requests, each valid while the object and its declaration stay as they were. */
  readonly driftChecks: Map<string, { state: string; verdict: Verdict }>;
  view(resource: ServedResource): Promise<KindView>;
  /** Asks for another sync when anything at all happens to this object. */
  follow(key: string): void;
}

/** Runs one step of an object's removal unless it failed just now. A failure is returned as text, and retried with backoff. */
export async function attemptRemoval(
  { retries, cluster }: Pass,
  ref: ObjectRef,
  work: () => Promise<void>,
): Promise<string | undefined> {
  const standing = retries.standingFailure(refKey(ref), "delete", cluster.clock.now());
  if (standing) return standing.message;
  try {
    await work();
    return undefined;
  } catch (error) {
    if (error instanceof ConnectionError) throw error;
    retries.fail(refKey(ref), "delete", failed("PruneFailed", messageOf(error)), cluster.clock.now());
    return messageOf(error);
  }
}
