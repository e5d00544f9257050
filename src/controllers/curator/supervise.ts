import { findCondition } from "../../api/conditions.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { stateOf } from "../../api/curator/conditions.ts";
import { jobCondition } from "../../api/curator/keys.ts";
import { unfinished } from "../../api/curator/progress.ts";
import type { Run } from "../../api/curator/run.ts";
import { conditionTypeOf } from "../../api/curator/steps.ts";
import { hasCondition } from "./cluster-objects.ts";
import type { Job } from "./job.ts";
import { longestOf, timeoutsOf } from "./timeouts.ts";

/** For a Job to be created, for its pod to be scheduled and its image pulled, and between two steps. */
export const startGrace = 10 * 60_000;
const mostAttempts = 6;

export type NextAction =
  | { readonly action: "watch"; readonly until: number }
  | { readonly action: "create" | "succeed" }
  | { readonly action: "resume"; readonly why: string }
  /** A step has reported the failure. */
  | { readonly action: "fail"; readonly why: string }
  /** No step reported the failure, so it is attributed to `step`, with details from the pod. */
  | { readonly action: "abandon"; readonly why: string; readonly step: string | undefined };

/** What a running curation needs. `job` is undefined only if the server has said that there is none. */
export function supervise(curator: ClusterCurator, run: Run, job: Job | undefined, now: number): NextAction {
  const conditions = curator.status?.conditions ?? [];
  const [next] = unfinished(curator, run.steps);
  const report = next && findCondition(conditions, conditionTypeOf(next.name));
  if (report && stateOf(report) === "Failed") return { action: "fail", why: report.message };

  const abandon = (why: string): NextAction => ({ action: "abandon", why, step: next?.name });
  if (job && hasCondition(job, "Complete"))
    return next
      ? abandon(`the Job ended without running ${next.name}; is its image fleetsync's?`)
      : { action: "succeed" };
  const resume = (why: string): NextAction => {
    if (!next) return { action: "succeed" };
    if (!run.posthookOnly && curator.spec?.desiredCuration !== run.curation)
      return abandon(`${why}, and ${run.curation} is no longer asked for`);
    return (run.job?.attempt ?? 0) - (run.retriedAfter ?? 0) < mostAttempts
      ? { action: "resume", why }
      : abandon(`${why}, and ${mostAttempts} Jobs have been tried`);
  };
  if (curator.spec?.curatorJob !== run.job?.name) {
    const overall = findCondition(conditions, jobCondition);
    return resume(overall && stateOf(overall) === "Waiting" ? "the wait is over" : "spec.curatorJob was changed");
  }
  if (!job && !run.job?.created) return { action: "create" };
  if (!job || job.metadata.deletionTimestamp) return resume("the Job was deleted");

  const isOwnContainer = next !== undefined && !next.action;
  if (hasCondition(job, "Failed")) {
    const { reason } = findCondition(job.status?.conditions, "Failed") ?? {};
    if (reason === "DeadlineExceeded") return abandon("the Job ran past its activeDeadlineSeconds");
    // A user's container may have done anything before it stopped, so it is not run again.
    return isOwnContainer
      ? abandon(`the Job failed in or after the container ${next.name}`)
      : resume("the Job was killed");
  }

  // Steps keep their own deadlines. This one is for a pod that never starts, or hangs.
  const lastProgress = Math.max(...[run.since, ...conditions.map((each) => each.lastTransitionTime)].map(Date.parse));
  const timeout = startGrace + (report || isOwnContainer ? longestOf(timeoutsOf(curator, run.curation)) : 0);
  if (now < lastProgress + timeout) return { action: "watch", until: lastProgress + timeout };
  return abandon(`the Job has shown no progress for ${Math.round(timeout / 60_000)} minutes`);
}
