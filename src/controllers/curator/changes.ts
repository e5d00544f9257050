import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Condition, type ConditionUpdate, timestamp, toConditions, withConditions } from "../../api/conditions.ts";
import {
  type ClusterCurator,
  clusterCurators,
  curatorAnnotations,
  jobCondition,
} from "../../api/curator/cluster-curator.ts";
import { curatorReasons, failed, running, succeeded, waiting } from "../../api/curator/findings.ts";
import { formatJobMessage } from "../../api/curator/job-message.ts";
import { type Run, runOf } from "../../api/curator/run.ts";
import type { Step } from "../../api/curator/steps.ts";
import { asStored, digestOf } from "../../api/json.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { type Request, settledUpgrade } from "./request.ts";

/** Not the pipeline's manager, so that Git's fields and ours are told apart. */
export const curatorManager = { manager: "fleetsync-curator" } as const;

/** One write to a curator. The kind has no status subresource, so its lock, record and conditions move together. */
export interface Change {
  readonly run?: Run;
  /** Null removes a field. */
  readonly spec?: { curatorJob?: string | null; desiredCuration?: string | null };
  readonly operation?: null | undefined;
  readonly findings: readonly ConditionUpdate[];
  /** Drops the conditions of the run before. */
  readonly afresh?: boolean;
}

/** Writes unless nothing would change. Throws a 409 if the curator has changed since it was read. */
export async function write(
  { client, clock }: Cluster,
  curator: ClusterCurator,
  change: Change,
): Promise<ClusterCurator> {
  const { run, spec, operation, findings, afresh } = change;
  const before = curator.status?.conditions ?? [];
  const kept = afresh ? [] : before;
  const conditions = withConditions(kept, toConditions(findings, kept, undefined, clock.now()));
  const isSame = (a: unknown, b: unknown): boolean => isDeepStrictEqual(asStored(a), b);
  if (!spec && operation !== null && isSame(conditions, before) && (!run || isSame(run, runOf(curator))))
    return curator;

  const { uid, resourceVersion } = curator.metadata;
  const annotations = run && { [curatorAnnotations.run]: JSON.stringify(run) };
  const patch = { metadata: { uid, resourceVersion, annotations }, spec, operation, status: { conditions } };
  return client.patch(clusterCurators, curator.metadata, patch, curatorManager);
}

/** The run that serves a request: the one that already waits for it, or a new one. */
export function runFor(curator: ClusterCurator, request: Request, now: number): Run {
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

export function toWait(curator: ClusterCurator, run: Run, why: string): Change {
  const afresh = runOf(curator)?.id !== run.id;
  return { run, afresh, findings: [waiting(jobCondition, `${title(run)} Waiting - ${why}`)] };
}

/** Takes the lock for a Job that is yet to be created: the run's first, or one that resumes it. */
export function toNextJob(run: Run, steps: readonly Step[], now: number): Change {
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
    afresh: attempt === 1,
    findings: [running(jobCondition, title(next))],
  };
}

export function toJobCreated(run: Run): Change {
  return {
    run: { ...run, job: run.job && { ...run.job, created: true } },
    findings: [running(jobCondition, title(run))],
  };
}

export interface Ending {
  readonly failure?: string;
  /** Why there was nothing to do. */
  readonly note?: string;
}

/** Releases the lock and takes back the request that was served. One that came in the meantime stays. */
export function toEnd(curator: ClusterCurator, run: Run, { failure, note }: Ending): Change {
  const isAsked = !run.posthookOnly && curator.spec?.desiredCuration === run.curation;
  const settled = isAsked && run.upgrade ? { ...run.upgrade, failed: failure !== undefined } : run.settled;
  const heading = formatJobMessage(run.job?.name, run.curation, run.upgrade);
  const overall =
    failure === undefined
      ? succeeded(jobCondition, note ? `${heading} Skipped - ${note}` : heading)
      : failed(jobCondition, `${heading} Failed - ${failure}`);
  const afresh = run.job === undefined;
  const open = afresh ? [] : stillOpen(curator.status?.conditions ?? [], failure !== undefined);
  return {
    run: { ...run, state: failure === undefined ? "Succeeded" : "Failed", settled },
    spec: { curatorJob: null, ...(isAsked && run.curation !== "upgrade" && { desiredCuration: null }) },
    operation: run.operation && run.operation === curator.operation?.retryPosthook ? null : undefined,
    afresh,
    findings: [...open, overall],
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

/** For a curator that asks for nothing. A wait is over, and an upgrade that is asked for anew will run anew. */
export function toRest(curator: ClusterCurator): Change | undefined {
  const run = runOf(curator);
  if (run?.state === "Waiting") return toEnd(curator, run, { note: "it is no longer asked for" });
  const isWithdrawn = run?.settled && curator.spec?.desiredCuration !== "upgrade";
  return isWithdrawn ? { run: { ...run, settled: undefined }, findings: [] } : undefined;
}
