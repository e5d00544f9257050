import type { Cluster } from "../kube/cluster.ts";
import type { ServedResource } from "../kube/discovery.ts";
import type { Inventory } from "./inventory.ts";
import type { KindView } from "./live-cache.ts";
import type { Verdict } from "./outcome.ts";
import type { Policy } from "./policy.ts";
import type { Retries } from "./retries.ts";

/** How many objects of one stage are written at a time. */
export const writeConcurrency = 16;

/** What the steps of one sync share. */
export interface Pass {
  readonly cluster: Cluster;
  readonly policy: Policy;
  readonly inventory: Inventory;
  readonly retries: Retries;
  /** A user asked for this sync. */
  readonly requested: boolean;
  readonly signal: AbortSignal;
  /** Findings that cost requests, each valid while the object and its declaration stay as they were. */
  readonly findings: Map<string, { state: string; verdict: Verdict }>;
  view(resource: ServedResource): Promise<KindView>;
  /** Asks for another sync when anything at all happens to this object. */
  follow(key: string): void;
}
