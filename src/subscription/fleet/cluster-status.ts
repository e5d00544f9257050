import { describeRef } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/subscription-report.ts";
import type { ObjectTrouble } from "../../apply/works/comparison.ts";
import { isApplied, type Work } from "../../apply/works/work.ts";
import type { WorkManifest } from "../../apply/works/work-manifest.ts";
import { describeOrigin } from "../../manifest/manifest.ts";
import { type Gap, hasWork, type Site } from "./cluster-state.ts";

/** How a Subscription stands on one cluster. A failure has a `reason`, for the Ready condition. */
export interface Line extends ClusterSummary {
  readonly name: string;
  readonly reason?: string;
}

export interface Circumstances {
  readonly revision: string;
  readonly stage: string | undefined;
  /** Its turn has come. */
  readonly isUnderWay: boolean;
}

export function lineOf(site: Site, { revision, stage, isUnderWay }: Circumstances): Line {
  const { name, gap, problem, stamp } = site;
  const isCurrent = gap !== undefined && !hasWork(gap);
  const line = {
    name,
    stage,
    revision: isCurrent ? revision : stamp?.revision,
    health: site.isAway ? "Unknown" : healthOfParts(site.parts),
  } as const;
  if (site.isAway) return { ...line, sync: "Unreachable", message: "it catches up when it returns" };
  if (problem) return { ...line, sync: "Failed", reason: problem.reason, message: problem.message };
  if (!gap || site.isKept)
    return { ...line, sync: "Waiting", message: "the placement has not decided on it; its objects stay" };
  const failure = failureIn(gap);
  if (failure) return { ...line, sync: "Failed", ...failure };
  if (!isCurrent && !isUnderWay) return { ...line, sync: "Waiting" };
  const { troubles } = gap.found;
  const trouble = troubles.find(({ state }) => state === "Failed") ?? troubles.find(isApplied) ?? troubles[0];
  const sync = isCurrent && troubles.every(isApplied) ? "Synced" : "Updating";
  const health = sync === "Updating" && line.health === "Healthy" ? "Progressing" : line.health;
  return { ...line, sync, health, message: trouble && describeTrouble(trouble, gap) };
}

function failureIn(gap: Gap): { reason: string; message: string } | undefined {
  const [refusal] = gap.consignment.refusals;
  if (refusal) {
    const { reason, origin, ref, message } = refusal;
    return { reason, message: `${describeOrigin(origin)}: ${describeRef(ref)}: ${message}` };
  }
  for (const [key, message] of gap.conflicts) {
    const { ref } = gap.consignment.parcels.get(key) as WorkManifest;
    return { reason: "Conflict", message: describeTrouble({ key, ref, state: "Rejected", message }, gap) };
  }
  const rejected = gap.found.troubles.find(({ state }) => state === "Rejected");
  return rejected && { reason: "ApplyFailed", message: describeTrouble(rejected, gap) };
}

function describeTrouble({ key, ref, state, message }: Omit<ObjectTrouble, "wave">, { consignment }: Gap): string {
  if (state === "Pending") return "its agent has not yet applied this revision";
  const origin = consignment.originOf(key);
  return `${origin ? `${describeOrigin(origin)}: ` : ""}${describeRef(ref)}: ${message}`;
}

/** Of whatever the cluster has been sent, be that the newest revision or not. */
export function healthOfParts(parts: readonly Work[]): ClusterSummary["health"] {
  if (parts.length === 0) return "Unknown";
  const states = new Set(
    parts.flatMap(({ troubles }) => (troubles ? Array.from(troubles.values(), ({ state }) => state) : "Pending")),
  );
  if (states.has("Failed")) return "Failed";
  if (states.has("Progressing") || states.has("Pending")) return "Progressing";
  return states.size > 0 ? "Unknown" : "Healthy";
}
