import type { Delivery, DeliverySettings } from "../../api/delivery.ts";
import { currentStatus, isEnding } from "../../api/delivery.ts";
import type { KubeObject, ObjectRef } from "../../api/object.ts";
import type { Problem } from "../../api/problem.ts";
import type { Deletion } from "../../apply/rules/deletion-order.ts";
import type { Health } from "../../apply/rules/health-checks.ts";
import type { GuardLimit } from "../../apply/rules/prune-guard.ts";
import type { PrunePlan, RemovalFacts } from "../../apply/rules/removal.ts";
import type { Work } from "../../apply/works/work.ts";
import { healthOfWorks, newestProgress } from "../../apply/works/work.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import type { Manifest } from "../../manifest/manifest.ts";
import type { Cause } from "../destination.ts";
import type { PlannedChange } from "../plan/plan.ts";
import type { Supplier } from "../plan/suppliers.ts";
import type { AnsibleHook } from "./hooks/jobs.ts";

/** What a Subscription has on the hub for one cluster. While a cluster moves from one to the other, it has both. */
export interface Sent {
  readonly works: readonly Work[];
  readonly delivery?: Delivery;
}

export const nothingSent: Sent = { works: [] };

/** An object that a cluster has been sent. */
export interface SentObject extends Deletion {
  readonly key: string;
  /** It stays in the cluster when it is no longer sent. */
  readonly isOrphaned: boolean;
  /** A Namespace that nothing declares. */
  readonly isImplied?: boolean;
}

export function sentObjectOf(manifest: WorkManifest, guardedKinds: readonly string[] | undefined): SentObject {
  const { key, ref, isOrphaned, isImplied } = manifest;
  return { key, ref, isOrphaned, isImplied, isGuarded: manifest.isGuardedUnder(guardedKinds) };
}

/** What the last write for a cluster was working towards. */
export interface ClusterProgress {
  readonly revision: string;
  readonly digest: string;
  readonly rollout: string;
  /** When the rollout reached this cluster. */
  readonly startedAt: number;
  /** Something had failed there before that. */
  readonly wasFailing: boolean;
}

/** One cluster: what it has, and how that differs from what it should have. */
export interface ClusterState {
  readonly name: string;
  /** Its agent is silent, or the hub has denied it access. */
  readonly isUnreachable: boolean;
  /** As `clusters list` shows it. */
  readonly registration?: string;
  /** Why nothing is written for it at present, although nothing is wrong. */
  readonly waitsFor?: string;
  readonly sent: Sent;
  readonly progress: ClusterProgress | undefined;
  /** Of whatever it has been sent, be that the newest revision or not. */
  readonly health: Health["state"];
  /** Why nothing can be sent to this cluster. */
  readonly problem?: Problem;
  /** Absent when its objects cannot be worked out. */
  readonly diff?: ClusterDiff;
}

/** What the rollout needs to know of a cluster, however its objects travel. */
export interface DiffSummary {
  /** A hash of what the cluster is to get. */
  readonly digest: string;
  /** Something is to be written, apart from removals. */
  readonly hasChanges: boolean;
  /** What happens to the undeclared objects. */
  readonly prune: PrunePlan<SentObject>;
  /** False until an agent that finds the undeclared objects by itself has reported them. */
  readonly knowsRemovals: boolean;
  /** A failure that no retry can end. It fails the cluster's turn in a rollout at once. */
  readonly refusal?: Cause;
  /** A failure that may pass. */
  readonly failure?: Cause;
  readonly hasConflicts: boolean;
  /** The agent has applied what was sent. */
  readonly isApplied: boolean;
  /** The health of the objects that were sent as desired. */
  readonly health: Health["state"];
  /** What is not yet applied or not healthy. */
  readonly message?: string;
  readonly drift?: string;
  /** When to compare again even if nothing changes. */
  readonly changesAt?: number;
  readonly notices: readonly string[];
}

/** The comparison of one cluster with a revision. It also knows how to write the difference, and how to show it. */
export interface ClusterDiff extends DiffSummary {
  /** Takes the cluster one step further. Throws a 409 if what was sent has changed since the comparison. */
  write(update: ClusterUpdate, signal: AbortSignal): Promise<void>;
  /** For a plan: the objects that would be created or changed, or would fail. */
  describeWrites(suppliers?: readonly Supplier[]): PlannedChange[];
  /** For a plan: what the agent would be sent, if it is sent a Delivery and has no works. */
  readonly content?: { readonly manifests: readonly Manifest[]; readonly settings: DeliverySettings };
}

/** What other Subscriptions have or want on one cluster. */
export interface OtherClaims {
  /** Another Subscription's work carries the object. */
  isInOtherWork(key: string): boolean;
  /** Why another Subscription keeps the object from us, if one does. */
  conflictOver(object: SentObject, body: KubeObject): string | undefined;
  /** Whether a Subscription means to keep one of its objects there. */
  keeps(owner: string, ref: ObjectRef): boolean;
  removalFacts(object: SentObject): RemovalFacts;
}

/** The objects of one cluster that other Subscriptions must be asked about. */
export interface OwnershipQuestion {
  /** Those that would be sent for the first time. */
  readonly added: readonly SentObject[];
  /** Those that are no longer declared. */
  readonly removed: readonly SentObject[];
  /** The Subscriptions that the agent has found in the way. */
  readonly owners?: readonly string[];
}

/** The first half of a comparison. It is finished once the other Subscriptions have been asked, for all clusters at once. */
export interface Comparison extends OwnershipQuestion {
  finish(others: OtherClaims, limit: GuardLimit | undefined): ClusterDiff;
}

/** How one revision differs from what the clusters have. */
export interface FleetDiff {
  readonly revision: string;
  readonly source: string;
  readonly clusters: readonly ClusterState[];
  readonly hooks: readonly AnsibleHook[];
  /** A hash of the revision and its settings. */
  readonly origin: string;
  /** A hash of each ConfigMap and Secret that rendering read. */
  readonly values?: Record<string, string>;
  /** A hash of what they render to. */
  readonly content: string;
}

/** One cluster that is to take its next step. */
export interface ClusterUpdate {
  readonly cluster: ClusterState;
  readonly diff: ClusterDiff;
  readonly rollout: string;
  readonly revision: string;
  readonly hasStarted: boolean;
  /** Its turn begins now. That is recorded even if nothing can be sent yet, since its deadline counts from then. */
  readonly isStarting: boolean;
  readonly mayPrune: boolean;
  readonly removeWhen: "applied" | "healthy";
}

/** When the update's rollout reached the cluster, and whether something had failed there by then. */
export function startOf(
  { cluster, hasStarted }: ClusterUpdate,
  now: number,
): Pick<ClusterProgress, "startedAt" | "wasFailing"> {
  const { progress, health } = cluster;
  if (hasStarted && progress) return { startedAt: progress.startedAt, wasFailing: progress.wasFailing };
  return { startedAt: now, wasFailing: health === "Failed" };
}

/** The undeclared objects that may go now. */
export function removableIn({ prune }: DiffSummary): SentObject[] {
  return prune.hold ? [...prune.released] : [...prune.released, ...prune.deletions];
}

export function needsUpdate(diff: DiffSummary): boolean {
  return diff.hasChanges || removableIn(diff).length > 0;
}

/** Everything desired is there, applied and healthy, by the agent's report on this very content. */
export function isDone({ diff, isUnreachable, waitsFor }: ClusterState): boolean {
  if (!diff || isUnreachable || waitsFor) return false;
  return !needsUpdate(diff) && !diff.refusal && diff.isApplied && diff.health === "Healthy";
}

/** Whether a cluster still has objects that the Subscription has not ordered to go. */
export function isServed({ works, delivery }: Sent): boolean {
  return works.some(({ isDeleting }) => !isDeleting) || (delivery !== undefined && !isEnding(delivery));
}

/** The Delivery counts once it has replaced the works, and until it has been released to them. */
function activeDelivery({ works, delivery }: Sent): Delivery | undefined {
  return delivery && (works.length === 0 || delivery.spec.state === "Active") ? delivery : undefined;
}

export function progressOfSent(sent: Sent): ClusterProgress | undefined {
  const spec = activeDelivery(sent)?.spec;
  if (spec) return { ...spec.progress, revision: spec.revision, digest: spec.digest };
  const progress = newestProgress(sent.works);
  return progress && { ...progress, digest: progress.consignment };
}

/** Whether the agent has reported on all that it was last sent. */
export function isReceived(sent: Sent): boolean {
  const delivery = activeDelivery(sent);
  if (delivery) return currentStatus(delivery) !== undefined;
  const staying = sent.works.filter(({ isDeleting }) => !isDeleting);
  return staying.length > 0 && staying.every(({ unready }) => unready !== undefined);
}

export function healthOfSent(sent: Sent): Health["state"] {
  const delivery = activeDelivery(sent);
  return delivery ? healthOfDelivery(delivery) : healthOfWorks(sent.works);
}

function healthOfDelivery(delivery: Delivery): Health["state"] {
  const status = currentStatus(delivery);
  if (!status) return "Progressing";
  const reason = status.health?.reason;
  return reason === "Healthy" || reason === "Progressing" || reason === "Failed" ? reason : "Unknown";
}

/** Why the last write for each cluster failed, by the cluster's name. */
export type WriteErrors = ReadonlyMap<string, Problem>;

export function withWriteErrors(clusters: readonly ClusterState[], errors: WriteErrors): ClusterState[] {
  return clusters.map((cluster) => {
    const problem = cluster.diff && errors.get(cluster.name);
    return problem ? { ...cluster, problem } : cluster;
  });
}
