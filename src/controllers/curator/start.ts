import { namespaces } from "../../api/builtin.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import type { Run } from "../../api/curator/run.ts";
import { Problem } from "../../api/problem.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { authorizeSteps } from "./authorize.ts";
import { readClusterObjects } from "./cluster-objects.ts";
import { validateConsent } from "./consent.ts";
import { admit, flowOf } from "./flow.ts";
import { listNamespaceContents, removalBlocker } from "./namespace-removal.ts";
import { type CuratorPatch, endPatch, nextJobPatch, type RunResult, waitPatch } from "./patches.ts";
import { findObstacle } from "./preconditions.ts";
import { refuseRetry, retryPatch, runToResume, spentRetry, stepsToRepeat } from "./retry.ts";
import { type Timeout, timeoutsOf, validateTimeouts } from "./timeouts.ts";

export interface CuratorOptions {
  readonly image: string | undefined;
  readonly allowOwnContainers: boolean;
  /** The flag `--release-mirror`. */
  readonly releaseMirror?: string | undefined;
  /** Whether the import controller runs beside this one. */
  readonly importsClusters: boolean;
}

export const noImage = "the hub has no image for the Job; start it with --curator-image, or set IMAGE_URI";

/** How a request starts: with a Job, with a wait, or by ending at once. */
export interface StartResult {
  readonly change: CuratorPatch;
  readonly retryAt?: number;
  readonly awaitsCluster?: boolean;
}

const namespacePoll = 2000;

export async function startRun(
  cluster: Cluster,
  curator: ClusterCurator,
  run: Run,
  options: CuratorOptions,
): Promise<StartResult> {
  const { client, clock } = cluster;
  const timeouts = timeoutsOf(curator, run.curation);
  const failedRun = runToResume(curator, run);
  // A retry that is refused keeps its record, so that the next one still knows what has succeeded.
  const ended = failedRun ? spentRetry(failedRun, run) : run;
  const end = (result: RunResult): StartResult => ({ change: endPatch(curator, ended, result) });
  const wait = (why: string, timeout: Timeout, more: Partial<StartResult> = {}): StartResult => {
    const deadline = Date.parse(run.since) + timeout.milliseconds;
    if (clock.now() >= deadline) return end({ failure: `Timed out after ${timeout.text}: ${why}` });
    return { ...more, change: waitPatch(curator, run, why), retryAt: Math.min(deadline, more.retryAt ?? deadline) };
  };
  const mistake = validateTimeouts(curator) ?? validateConsent(curator);
  if (mistake) return end({ failure: mistake });

  try {
    if (run.curation === "delete-cluster-namespace") {
      const { namespace: name = "" } = curator.metadata;
      const blocker = removalBlocker(curator, await listNamespaceContents(cluster, name));
      if (blocker?.verdict === "wait")
        return wait(blocker.why, timeouts.provision, { retryAt: clock.now() + namespacePoll });
      if (!blocker) await client.delete(namespaces, { name });
      return end({ failure: blocker?.why });
    }

    const { steps } = flowOf(curator, run, options.allowOwnContainers);
    const found = await readClusterObjects(client, curator.metadata);
    const { importsClusters } = options;
    if (failedRun) {
      const left = stepsToRepeat(curator, steps);
      const failure =
        refuseRetry(failedRun, left, found) ??
        findObstacle(curator, { steps: left, upgrade: run.upgrade, importsClusters }, found)?.why;
      return failure ? end({ failure }) : { change: await retryPatch(client, curator, failedRun, steps, clock.now()) };
    }

    const admitted = admit(curator, run, found);
    const planned = { steps, upgrade: run.upgrade, importsClusters };
    const admission = (admitted.verdict === "start" && findObstacle(curator, planned, found)) || admitted;
    if (admission.verdict === "wait") return wait(admission.why, timeouts.provision, { awaitsCluster: true });
    if (admission.verdict !== "start")
      return end(admission.verdict === "skip" ? { note: admission.why } : { failure: admission.why });
    const { clusterType } = admission;
    await authorizeSteps(client, curator, { steps: [...steps], clusterType }, found);
    if (!options.image) return wait(noImage, timeouts.provision);
    return { change: nextJobPatch({ ...run, clusterType }, steps, clock.now()) };
  } catch (error) {
    if (error instanceof Problem || hasStatus(error, 400, 403, 422)) return end({ failure: error.message });
    throw error;
  }
}
