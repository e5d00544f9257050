import { isDeepStrictEqual } from "node:util";
import { ansibleJobs, ansibleOutcome } from "../../api/ansible-job.ts";
import { findCondition } from "../../api/conditions.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import { stateOf } from "../../api/curator/conditions.ts";
import { currentHookCondition } from "../../api/curator/keys.ts";
import { unfinished } from "../../api/curator/progress.ts";
import { type Run, runToRetry } from "../../api/curator/run.ts";
import { type CurationStep, conditionTypeOf } from "../../api/curator/steps.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ClusterObjects } from "./cluster-objects.ts";
import { isAskingStep } from "./hop-works.ts";
import { type CuratorPatch, nextJobPatch } from "./patches.ts";
import type { CurationRequest } from "./request.ts";

/** The failed run that `request` is to continue. One that never had a Job simply starts again. */
export function runToResume(curator: ClusterCurator, request: CurationRequest): Run | undefined {
  const run = runToRetry(curator);
  const isSame =
    run?.curation === request.curation &&
    run.posthookOnly === request.posthookOnly &&
    isDeepStrictEqual(run.upgrade, request.upgrade);
  return isSame && run.job ? run : undefined;
}

/** A request for a version is withdrawn when its run fails, so the step that made it is taken again too. */
export function stepsToRepeat(curator: ClusterCurator, steps: readonly CurationStep[]): CurationStep[] {
  const left = unfinished(curator, steps);
  const before = left[0] && steps[steps.indexOf(left[0]) - 1];
  return before && isAskingStep(before.action) ? [before, ...left] : left;
}

export function refuseRetry(run: Run, left: readonly CurationStep[], found: ClusterObjects): string | undefined {
  const createdAt = (found.deployment ?? found.hosted)?.metadata.creationTimestamp;
  const destroys = left.some(({ action }) => action === "destroy-cluster" || action === "detach-nowait");
  return destroys && createdAt && Date.parse(createdAt) > Date.parse(run.since)
    ? "the cluster is newer than the destroy that failed; to destroy it, set spec.desiredCuration"
    : undefined;
}

/** Starts another Job for a failed run. The conditions of what has succeeded stay, and so it is not done again. */
export async function retryPatch(
  client: KubeClient,
  curator: ClusterCurator,
  run: Run,
  steps: readonly CurationStep[],
  now: number,
): Promise<CuratorPatch> {
  const conditions = curator.status?.conditions ?? [];
  const current = findCondition(conditions, currentHookCondition);
  const hook = current && stateOf(current) === "Failed" ? current.message : undefined;
  const job = hook && (await client.get(ansibleJobs, { namespace: curator.metadata.namespace, name: hook }));
  // A hook that only ran out of time is waited for again, since its playbook was never stopped.
  const relaunched = hook && (!job || ansibleOutcome(job).state === "failed") ? [hook] : [];
  const resumed: Run = {
    ...run,
    operation: curator.operation?.retryPosthook,
    retriedAfter: run.job?.attempt,
    failedHooks: [...(run.failedHooks ?? []), ...relaunched],
  };
  const droppedConditions = [
    ...conditions.filter((each) => stateOf(each) === "Failed").map(({ type }) => type),
    ...stepsToRepeat(curator, steps).map(({ name }) => conditionTypeOf(name)),
    ...(hook ? [hook] : []),
  ];
  return { ...nextJobPatch(resumed, steps, now), droppedConditions };
}

/** The record of a run whose retry was refused. The retry annotation names an attempt, so counting one more uses it up. */
export function spentRetry(failed: Run, { operation }: Run): Run {
  return { ...failed, operation, job: failed.job && { ...failed.job, attempt: failed.job.attempt + 1 } };
}
