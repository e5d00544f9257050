import type { DeletionOrder } from "../api/deletion-order.ts";
import type { HookRecord } from "../api/inventory.ts";
import type { KubeObject } from "../api/object.ts";
import type { Problem } from "../api/problem.ts";
import type { Reason } from "../api/reasons.ts";
import type { SubscriptionState } from "../api/subscription.ts";
import type { ReportedCluster } from "../api/subscription-report.ts";
import type { AppliedSet } from "../apply/applied-set.ts";
import type { Inventory } from "../apply/inventory/inventory.ts";
import type { SyncResult } from "../apply/result.ts";
import type { HealthReason } from "../apply/rules/health.ts";
import { earliest } from "../kube/control-loop.ts";
import type { Remark } from "../manifest/manifest.ts";
import type { Destroyer } from "./destruction.ts";
import type { HeldDeletions } from "./held.ts";
import { mergeHeld } from "./held.ts";
import type { LocalWrites, Plan } from "./plan/plan.ts";
import type { Supplier } from "./plan/suppliers.ts";
import type { SyncSettings } from "./settings.ts";
import type { RenderedRevision } from "./source/tracker.ts";

/** Where a Subscription's objects go: to the hub's own cluster (`local/`), or to managed clusters (`fleet/`). */
export interface Destination {
  /** Why a revision that rendered must still not be applied here. */
  check(rendered: RenderedRevision, inventory: Inventory): Promise<Problem | undefined>;
  /** The curators that a revision tells to destroy their clusters, once for each cluster that gets them. */
  destroyers(rendered: RenderedRevision): Promise<Destroyer[]>;
  /** Applies the request's revision, and prunes what it no longer declares. */
  apply(request: DeliveryRequest, rendered: RenderedRevision): Promise<DeliveryResult>;
  /** Prunes everything, because the Subscription now delivers elsewhere. It is guarded like any large deletion. */
  withdraw(request: DeliveryRequest): Promise<DeliveryResult | undefined>;
  /** Writes nothing, as the time window is closed. `newest` is absent if the newest revision cannot be read. */
  observe(request: ObserveRequest, newest: RenderedRevision | undefined): Promise<DeliveryResult | undefined>;
  /** What `apply` would do or, without a revision, what `withdraw` would. */
  preview(request: DeliveryRequest, rendered: RenderedRevision | undefined): Promise<Preview>;
  /**
   * Deletes everything, because the Subscription was deleted, but leaves the guarded objects that `order` does not cover.
   * There is a result only if that is unfinished.
   */
  remove(set: AppliedSet, order: DeletionOrder | undefined, signal: AbortSignal): Promise<DeliveryResult | undefined>;
}

export interface ObserveRequest {
  /** The Subscription's inventory, and its objects on the hub's own cluster. */
  readonly set: AppliedSet;
  readonly settings: SyncSettings;
  readonly signal: AbortSignal;
}

export interface DeliveryRequest extends ObserveRequest {
  /** False while the newest revision cannot be read or is held back. */
  readonly mayPrune: boolean;
  /** A user's approval of deletions at the revision in force. */
  readonly order: DeletionOrder | undefined;
  /** For a preview: what other Subscriptions would write to a cluster by the same commit. */
  suppliersOn?(cluster: string): readonly Supplier[];
}

export interface Cause {
  readonly reason: Reason;
  readonly message: string;
}

/** What one reconcile did and learned at a destination. The Subscription's status is derived from this. */
export interface DeliveryResult {
  /** The revision that this is about. Absent for a withdrawal. */
  readonly revision?: string;
  /** Why that revision is not fully applied. */
  readonly failure?: Cause;
  /** What the Ready condition says when nothing has failed, is held or is pending. */
  readonly success?: string;
  readonly held?: HeldDeletions;
  /** What is left to do once everything is applied and pruned: a posthook. */
  readonly pending?: Cause;
  readonly health?: { readonly reason: HealthReason | "Healthy" | "NotAssessed"; readonly message: string };
  /** The objects that differ from their declarations, and were deliberately left so. */
  readonly drifted?: readonly string[];
  readonly notices: readonly string[];
  /** The renderer's warnings that apply to this destination. */
  readonly remarks?: readonly Remark[];
  /** For the history. Unless `isProven`, the revision is recorded only when the Subscription is Ready and Healthy. */
  readonly content?: { digest(): string; readonly isProven: boolean };
  readonly usedApproval?: boolean;
  /** Some of the approved deletions are still to be made, and need the approval. */
  readonly needsApproval?: boolean;
  /** Another Subscription's next step may change this result. */
  readonly waitsOnOthers?: boolean;
  /** When to reconcile again even if nothing happens. */
  readonly wakeAt?: number;
  /** The details, object by object, where the hub sees the objects. */
  readonly objects?: SyncResult;
  /** The details, cluster by cluster, where it does not. */
  readonly fleet?: FleetStatus;
}

/** How a Subscription stands on one managed cluster. A failure has a `reason`, for the Ready condition. */
export interface ClusterStatus extends ReportedCluster {
  readonly reason?: Reason;
  /** Its agent has not reported on what it was last sent, so it is still at the revision that it last reported on. */
  readonly awaitsReport?: boolean;
}

export interface FleetStatus {
  readonly clusters: readonly ClusterStatus[];
  /** Absent once the Subscription no longer delivers to managed clusters. */
  readonly declared?: readonly KubeObject[];
  readonly rollout?: SubscriptionState["rollout"];
  readonly hooks?: HookRecord;
}

export interface Preview extends Pick<Plan, "groups" | "stages" | "hooks" | "notes" | "error"> {
  readonly writes?: LocalWrites;
}

/** The result of a Subscription that delivers to one destination and withdraws from another. The first takes priority. */
export function mergeResults(first: DeliveryResult, second: DeliveryResult): DeliveryResult {
  const stated = Object.entries(first).filter(([, value]) => value !== undefined);
  return {
    ...second,
    ...Object.fromEntries(stated),
    held: mergeHeld(first.held, second.held),
    notices: [...first.notices, ...second.notices],
    usedApproval: first.usedApproval || second.usedApproval,
    needsApproval: first.needsApproval || second.needsApproval,
    waitsOnOthers: first.waitsOnOthers || second.waitsOnOthers,
    wakeAt: earliest(first.wakeAt, second.wakeAt),
  };
}
