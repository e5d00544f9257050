import { randomBytes } from "node:crypto";
import { type ClusterCurator, clusterCurators } from "../../../api/curator/cluster-curator.ts";
import { failed, running, succeeded } from "../../../api/curator/conditions.ts";
import { unfinished } from "../../../api/curator/progress.ts";
import { type Run, runOf } from "../../../api/curator/run.ts";
import { conditionTypeOf, type StepName } from "../../../api/curator/steps.ts";
import { fullName, typeMeta } from "../../../api/object.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import { backoffDelay, sleep } from "../../../kube/clock.ts";
import type { Cluster } from "../../../kube/cluster.ts";
import { ApiError, ConnectionError, hasStatus } from "../../../kube/errors.ts";
import { startGrace } from "../supervise.ts";
import { longestOf } from "../timeouts.ts";
import { actions } from "./actions.ts";
import { StepExecution, type StepParameters, superseded } from "./execution.ts";

export interface StepRequest extends Pick<StepParameters, "target" | "log" | "releaseMirror"> {
  readonly action: StepName;
  /** Absent for a step that is started by hand. */
  readonly job?: string | undefined;
  readonly container?: string | undefined;
  /** Stops the step without reporting, as a killed process would. */
  readonly signal?: AbortSignal;
}

/** Runs one step and records how it went on the curator. Throws if it failed. */
export async function runStep(cluster: Cluster, request: StepRequest): Promise<void> {
  const { action, target, job, log, container = action, signal = new AbortController().signal } = request;
  const { client, clock } = cluster;
  const withRetries = <T>(deadline: number, work: () => Promise<T>): Promise<T> =>
    retrying(cluster, { deadline, log, signal }, work);

  const found = await withRetries(clock.now() + startGrace, () => client.get(clusterCurators, target));
  const curator: ClusterCurator = found ?? { ...typeMeta(clusterCurators), metadata: target };
  const run = runOfJob(curator, job);
  const type = conditionTypeOf(container);
  const runId = run?.id ?? randomBytes(6).toString("hex");
  const executing = `Executing init container ${container}`;
  const step = new StepExecution(cluster, curator, {
    target,
    type,
    executing,
    runId,
    run,
    log,
    signal,
    releaseMirror: request.releaseMirror,
  });

  // A user's own containers report nothing, but this one would not have started had they failed.
  const toDo = unfinished(curator, run?.steps ?? []);
  const position = action === "done" ? toDo.length : toDo.findIndex(({ name }) => name === container);
  if (run && position < 0) return log(`${container} has already succeeded`);
  const before = toDo.slice(0, position).flatMap(({ name, action: ours }) => (ours ? [] : [succeeded(name)]));
  if (action === "done") return withRetries(clock.now() + startGrace, () => step.report(...before));

  try {
    await withRetries(clock.now() + longestOf(step.timeouts), async () => {
      await step.report(...before, running(type, executing));
      await actions[action](step).finally(() => step.releaseWatches());
      await step.report(succeeded(type));
    });
    log(`${container} has succeeded`);
  } catch (error) {
    const isOver = signal.aborted || (error instanceof Problem && error.reason === superseded);
    if (!isOver) {
      await withRetries(clock.now() + startGrace, () => step.report(failed(type, messageOf(error)))).catch(
        (unreported: unknown) => log(`The failure could not be recorded: ${messageOf(unreported)}`),
      );
    }
    throw error;
  }
}

function runOfJob(curator: ClusterCurator, job: string | undefined): Run | undefined {
  const run = runOf(curator);
  const holder = run?.state === "Running" ? run.job?.name : undefined;
  const name = `ClusterCurator ${fullName(curator.metadata)}`;
  if (!job && holder) throw new Problem("Busy", `the Job ${holder} is at work on ${name}; wait until it has ended`);
  if (job && (job !== holder || job !== curator.spec?.curatorJob))
    throw new Problem(superseded, `${job} is not the Job of ${name}`);
  return job ? run : undefined;
}

const backoff = { first: 100, longest: 10_000 };
/** A new account's rights can take a moment to reach every API server. */
const forbiddenRetries = 5;

/** An hour's installation must not fail because the API server restarted. */
async function retrying<T>(
  { clock }: Cluster,
  { deadline, log, signal }: Pick<StepParameters, "log" | "signal"> & { deadline: number },
  work: () => Promise<T>,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      const isTransient =
        error instanceof ConnectionError ||
        (error instanceof ApiError && error.status >= 500) ||
        hasStatus(error, 409, 429) ||
        (hasStatus(error, 403) && failures <= forbiddenRetries);
      if (!isTransient || clock.now() >= deadline) throw error;
      log(`Trying again: ${messageOf(error)}`);
      await sleep(clock, backoffDelay(backoff, failures), signal);
      signal.throwIfAborted();
    }
  }
}
