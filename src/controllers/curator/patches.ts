import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Condition, type ConditionUpdate, timestamp, toConditions, withConditions } from "../../api/conditions.ts";
import { type ClusterCurator, clusterCurators } from "../../api/curator/cluster-curator.ts";
import { curatorReasons, failed, running, succeeded, waiting } from "../../api/curator/conditions.ts";
import { formatJobMessage } from "../../api/curator/job-message.ts";
import { curatorAnnotations, jobCondition } from "../../api/curator/keys.ts";
import { type Run, runOf } from "../../api/curator/run.ts";
import type { CurationStep } from "../../api/curator/steps.ts";
import { asStored, digestOf } from "../../api/json.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { type CurationRequest, settledUpgrade } from "./request.ts";

/** Not the pipeline's manager, so that Git's fields and ours are told apart. */
export const curatorManager = { manager: "fleetsync-curator" } as const;

/**
 * One write to a curator. The kind has no status subresource, so `spec.curatorJob`, the run annotation and the
 * conditions change in one patch.
 */
export interface CuratorPatch {
  readonly run?: Run;
  /** Null removes a field. */
  readonly spec?: { curatorJob?: string | null; desiredCuration?: string | null };
  readonly operation?: null | undefined;
  readonly conditions: readonly ConditionUpdate[];
  /** Drops the conditions of the run before. */
  readonly resetsConditions?: boolean;
  /** Drops those of these types. */
  readonly droppedConditions?: readonly string[];
}

/** Writes unless nothing would change. Throws a 409 if the curator has changed since it was read. */
export async function patchCurator(
  { client, clock }: Cluster,
  curator: ClusterCurator,
  change: CuratorPatch,
): Promise<ClusterCurator> {
  const { run, spec, operation, resetsConditions } = change;
  const before = curator.status?.conditions ?? [];
  const kept = resetsConditions ? [] : before.filter(({ type }) => !change.droppedConditions?.includes(type));
  const conditions = withConditions(kept, toConditions(change.conditions, kept, undefined, clock.now()));
  const isSame = (a: unknown, b: unknown): boolean => isDeepStrictEqual(asStored(a), b);
  if (!spec && operation !== null && isSame(conditions, before) && (!run || isSame(run, runOf(curator))))
    return curator;

  const { uid, resourceVersion } = curator.metadata;
  const annotations = run && { [curatorAnnotations.run]: JSON.stringify(run) };
  const patch = { metadata: { uid, resourceVersion, annotations }, spec, operation, status: { conditions } };
  return client.patch(clusterCurators, curator.metadata, patch, curatorManager);
}

/** The run that serves a request: the one that already waits for it, or a new one. */
export function runFor(curator: ClusterCurator, request: CurationRequest, now: number): Run {
  const last = runOf(curator);
  const isWaiting = last?.state === "Waiting" && last.curation === request.curation;
  return {
    format: 1,
    uid: curator.metadata.uid ?? "",
    id: isWaiting ? last.id : randomBytes(6).toString("hex"),
    ...request,
    state: "Waiting",
    since: isWaiting ? last.since : timestamp(now),
    steps: [],
    operation: curator.operation?.retryPosthook,
    settled: settledUpgrade(curator),
  };
}

function title({ job, curation }: Run): string {
  return formatJobMessage(job?.name, curation);
}

export function waitPatch(curator: ClusterCurator, run: Run, why: string): CuratorPatch {
  const resetsConditions = runOf(curator)?.id !== run.id;
  return { run, resetsConditions, conditions: [waiting(jobCondition, `${title(run)} Waiting - ${why}`)] };
}

/** Sets `spec.curatorJob`, which acts as a lock, for a Job yet to be created: the run's first, or one that resumes it. */
export function nextJobPatch(run: Run, steps: readonly CurationStep[], now: number): CuratorPatch {
  const attempt = (run.job?.attempt ?? 0) + 1;
  const job = { name: `curator-job-${digestOf([run.id, attempt]).slice(0, 8)}`, attempt, created: false };
  const next: Run = {
    ...run,
    state: "Running",
    since: timestamp(now),
    steps: steps.map(({ name, action }) => ({ name, action })),
    job,
  };
  return {
    run: next,
    spec: { curatorJob: job.name },
    resetsConditions: attempt === 1,
    conditions: [running(jobCondition, title(next))],
  };
}

export function jobCreatedPatch(run: Run): CuratorPatch {
  return {
    run: { ...run, job: run.job && { ...run.job, created: true } },
    conditions: [running(jobCondition, title(run))],
  };
}

export interface RunResult {
  readonly failure?: string;
  /** Why there was nothing to do. */
  readonly note?: string;
}

/** Clears `spec.curatorJob` and the request that was served. A request made in the meantime stays. */
export function endPatch(curator: ClusterCurator, run: Run, { failure, note }: RunResult): CuratorPatch {
  const isAsked = !run.posthookOnly && curator.spec?.desiredCuration === run.curation;
  const settled = isAsked && run.upgrade ? { ...run.upgrade, failed: failure !== undefined } : run.settled;
  const heading = formatJobMessage(run.job?.name, run.curation, run.upgrade);
  const overall =
    failure === undefined
      ? succeeded(jobCondition, note ? `${heading} Skipped - ${note}` : heading)
      : failed(jobCondition, `${heading} Failed - ${failure}`);
  const resetsConditions = run.job === undefined;
  const open = resetsConditions ? [] : stillOpen(curator.status?.conditions ?? [], failure !== undefined);
  return {
    run: { ...run, state: failure === undefined ? "Succeeded" : "Failed", settled },
    spec: { curatorJob: null, ...(isAsked && run.curation !== "upgrade" && { desiredCuration: null }) },
    operation: run.operation && run.operation === curator.operation?.retryPosthook ? null : undefined,
    resetsConditions,
    conditions: [...open, overall],
  };
}

/** Nothing may read as running once the run has ended. */
function stillOpen(conditions: readonly Condition[], hasFailed: boolean): ConditionUpdate[] {
  return conditions
    .filter(({ type, status }) => status === "False" && type !== jobCondition)
    .map(({ type, reason, message }) =>
      reason === curatorReasons.ansibleUrl
        ? { type, status: "True", reason, message }
        : (hasFailed ? failed : succeeded)(type, message),
    );
}

/**
 * For a curator with no request: ends a waiting run, and forgets the last upgrade so that asking for it again runs it
 * again.
 */
export function idlePatch(curator: ClusterCurator): CuratorPatch | undefined {
  const run = runOf(curator);
  if (run?.state === "Waiting") return endPatch(curator, run, { note: "it is no longer asked for" });
  const isWithdrawn = run?.settled && curator.spec?.desiredCuration !== "upgrade";
  return isWithdrawn ? { run: { ...run, settled: undefined }, conditions: [] } : undefined;
}
