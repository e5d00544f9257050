import { describeRef } from "../../api/object.ts";
import { describeOutcome } from "../../apply/result.ts";
import { healthOfWorks, isApplied } from "../../apply/works/work.ts";
import type { WorksByCluster } from "../../apply/works/work-cache.ts";
import type { UnreadyObject } from "../../apply/works/work-diff.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import type { Cause, ClusterStatus } from "../destination.ts";
import type { ClusterDiff, ClusterState } from "./cluster-state.ts";
import { needsUpdate } from "./cluster-state.ts";
import type { Selection } from "./placement/selection.ts";

interface Turn {
  readonly revision: string;
  readonly stage: string | undefined;
  /** Its turn in the rollout has come. */
  readonly isDue: boolean;
}

export function statusOfCluster(cluster: ClusterState, { revision, stage, isDue }: Turn): ClusterStatus {
  const { name, diff, problem, progress } = cluster;
  const isCurrent = diff !== undefined && !needsUpdate(diff);
  const status = {
    name,
    stage,
    revision: isCurrent ? revision : progress?.revision,
    health: cluster.isUnreachable ? "Unknown" : healthOfWorks(cluster.works),
  } as const;
  if (cluster.isUnreachable) return { ...status, sync: "Unreachable", message: "it catches up when it returns" };
  if (problem) return { ...status, sync: "Failed", reason: problem.reason, message: problem.message };
  if (!diff || cluster.isKept)
    return { ...status, sync: "Waiting", message: "the placement has not decided on it; its objects stay" };
  const failure = failureIn(diff);
  if (failure) return { ...status, sync: "Failed", ...failure };
  if (!isCurrent && !isDue) return { ...status, sync: "Waiting" };
  const { unready } = diff;
  const worst = unready.find(({ state }) => state === "Failed") ?? unready.find(isApplied) ?? unready[0];
  const sync = isCurrent && unready.every(isApplied) ? "Synced" : "Updating";
  const health = sync === "Updating" && status.health === "Healthy" ? "Progressing" : status.health;
  return { ...status, sync, health, message: worst && describeUnready(worst, diff) };
}

function failureIn(diff: ClusterDiff): Cause | undefined {
  const [refusal] = diff.desired.refusals;
  if (refusal) return { reason: refusal.reason, message: describeOutcome(refusal, refusal.message) };
  for (const [key, message] of diff.conflicts) {
    const { ref } = diff.desired.manifests.get(key) as WorkManifest;
    return { reason: "Conflict", message: describeUnready({ key, ref, state: "Rejected", message }, diff) };
  }
  const rejected = diff.unready.find(({ state }) => state === "Rejected");
  return rejected && { reason: "ApplyFailed", message: describeUnready(rejected, diff) };
}

function describeUnready({ key, ref, state, message }: Omit<UnreadyObject, "wave">, { desired }: ClusterDiff): string {
  if (state === "Pending") return "its agent has not yet applied this revision";
  const origin = desired.originOf(key);
  return origin ? describeOutcome({ origin, ref }, message) : `${describeRef(ref)}: ${message}`;
}

/** The clusters that are not being delivered to: those that are leaving, refused or not registered. */
export function undeliveredStatuses(selection: Selection, works: WorksByCluster, namespace: string): ClusterStatus[] {
  const { leaving, refused, unknown } = selection;
  const unbound = `it is in no cluster set that is bound to "${namespace}"; create a ManagedClusterSetBinding there`;
  return [
    ...leaving
      .filter((name) => !refused.includes(name))
      .map((name): ClusterStatus => ({ name, sync: "Leaving", health: healthOfWorks(works.get(name) ?? []) })),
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
