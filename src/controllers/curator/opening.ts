import { namespaces } from "../../api/builtin.ts";
import type { ClusterCurator } from "../../api/curator/cluster-curator.ts";
import type { Run } from "../../api/curator/run.ts";
import { Problem } from "../../api/problem.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type Change, type Ending, toEnd, toNextJob, toWait } from "./changes.ts";
import { clear } from "./clearance.ts";
import { admit, flowOf } from "./flow.ts";
import { type Limit, limitsOf, refuseLimits } from "./limits.ts";
import { findOccupants, obstacleToRemoval } from "./namespace-removal.ts";
import { survey } from "./survey.ts";

export interface CuratorOptions {
  readonly image: string | undefined;
  readonly allowOwnContainers: boolean;
}

export const noImage = "the hub has no image for the Job; start it with --curator-image, or set IMAGE_URI";

/** How a request begins: with a Job, a wait, or an ending that needs neither. */
export interface Opening {
  readonly change: Change;
  readonly retryAt?: number;
  readonly awaitsCluster?: boolean;
}

const occupantsPoll = 2000;

export async function open(
  cluster: Cluster,
  curator: ClusterCurator,
  run: Run,
  options: CuratorOptions,
): Promise<Opening> {
  const { client, clock } = cluster;
  const limits = limitsOf(curator, run.curation);
  const end = (ending: Ending): Opening => ({ change: toEnd(curator, run, ending) });
  const wait = (why: string, limit: Limit, more: Partial<Opening> = {}): Opening => {
    const deadline = Date.parse(run.since) + limit.milliseconds;
    if (clock.now() >= deadline) return end({ failure: `Timed out after ${limit.text}: ${why}` });
    return { ...more, change: toWait(curator, run, why), retryAt: Math.min(deadline, more.retryAt ?? deadline) };
  };
  const mistake = refuseLimits(curator);
  if (mistake) return end({ failure: mistake });

  try {
    if (run.curation === "delete-cluster-namespace") {
      const { namespace: name = "" } = curator.metadata;
      const obstacle = obstacleToRemoval(curator, await findOccupants(cluster, name));
      if (obstacle?.verdict === "wait")
        return wait(obstacle.why, limits.provision, { retryAt: clock.now() + occupantsPoll });
      if (!obstacle) await client.delete(namespaces, { name });
      return end({ failure: obstacle?.why });
    }

    const { steps } = flowOf(curator, run, options.allowOwnContainers);
    const found = await survey(client, curator.metadata);
    const admission = admit(curator, run, found);
    if (admission.verdict === "wait") return wait(admission.why, limits.provision, { awaitsCluster: true });
    if (admission.verdict !== "start")
      return end(admission.verdict === "skip" ? { note: admission.why } : { failure: admission.why });
    const { clusterType } = admission;
    await clear(client, curator, { steps: [...steps], clusterType }, found);
    if (!options.image) return wait(noImage, limits.provision);
    return { change: toNextJob({ ...run, clusterType }, steps, clock.now()) };
  } catch (error) {
    if (error instanceof Problem || hasStatus(error, 400, 403, 422)) return end({ failure: error.message });
    throw error;
  }
}
