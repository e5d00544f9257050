import type { ClusterStatus } from "../destination.ts";
import type { ClusterState, Sent } from "./cluster-state.ts";
import { healthOfSent, isReceived, needsUpdate, nothingSent } from "./cluster-state.ts";
import type { ClusterSelection } from "./placement/selection.ts";

interface Turn {
  readonly revision: string;
  readonly stage: string | undefined;
  /** Its turn in the rollout has come. */
  readonly isDue: boolean;
}

export function statusOfCluster(cluster: ClusterState, { revision, stage, isDue }: Turn): ClusterStatus {
  const { name, diff, problem, progress, waitsFor, sent } = cluster;
  const isCurrent = diff !== undefined && !needsUpdate(diff);
  const awaitsReport = progress !== undefined && !isReceived(sent);
  // A commit that changes none of its objects is sent to no cluster, and counts only for those that answer.
  const received = isCurrent && !cluster.isUnreachable ? revision : progress?.revision;
  const status = {
    name,
    stage,
    transport: sent.works.length > 0 ? "Works" : sent.delivery && "Delivery",
    isDrifted: diff?.drift ? true : undefined,
    revision: awaitsReport ? undefined : received,
    awaitsReport: awaitsReport || undefined,
    health: cluster.isUnreachable ? "Unknown" : cluster.health,
  } as const;
  if (cluster.isUnreachable) return { ...status, sync: "Unreachable", ...whyUnreachable(cluster) };
  if (problem) return { ...status, sync: "Failed", reason: problem.reason, message: problem.message };
  if (!diff || waitsFor) return { ...status, sync: "Waiting", message: waitsFor };
  const failure = diff.refusal ?? diff.failure;
  if (failure) return { ...status, sync: "Failed", reason: failure.reason, message: failure.message };
  if (!isCurrent && !isDue) return { ...status, sync: "Waiting" };
  const sync = isCurrent && diff.isApplied ? "Synced" : "Updating";
  const health = sync === "Updating" && status.health === "Healthy" ? "Progressing" : status.health;
  return { ...status, sync, health, message: diff.message };
}

function whyUnreachable({ name, registration }: ClusterState): Pick<ClusterStatus, "reason" | "message"> {
  if (registration === "Denied")
    return { reason: "ClusterDenied", message: "the hub has denied it; accept it again, or stop choosing it" };
  if (registration === "Pending") return { message: `it is not accepted; see: fleetsync clusters accept ${name}` };
  return { message: registration === "Accepted" ? "no agent has joined" : "it catches up when it returns" };
}

export const awaitsAgent = "its agent has not yet applied this revision";

/** The clusters that are not being delivered to: those that are leaving, refused or not registered. */
export function undeliveredStatuses(
  selection: ClusterSelection,
  sent: ReadonlyMap<string, Sent>,
  namespace: string,
): ClusterStatus[] {
  const { leaving, refused, unknown } = selection;
  const isRefused = new Set(refused);
  const unbound = `it is in no cluster set that is bound to "${namespace}"; create a ManagedClusterSetBinding there`;
  return [
    ...leaving
      .filter((name) => !isRefused.has(name))
      .map((name): ClusterStatus => ({ name, sync: "Leaving", health: healthOfSent(sent.get(name) ?? nothingSent) })),
    ...refused.map(
      (name): ClusterStatus => ({
        name,
        sync: "Failed",
        health: "Unknown",
        reason: "ClusterRefused",
        message: unbound,
      }),
    ),
    ...unknown.map(
      (name): ClusterStatus => ({
        name,
        sync: "Unreachable",
        health: "Unknown",
        message: "no such cluster has joined",
      }),
    ),
  ];
}
