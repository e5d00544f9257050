import { clusterCurators } from "../../../api/curator/cluster-curator.ts";
import { running, succeeded } from "../../../api/curator/conditions.ts";
import { fullName, type KubeObject, type ResourceOf } from "../../../api/object.ts";
import { type ClusterDeployment, clusterDeployments } from "../../../api/provisioning/hive.ts";
import { type HostedCluster, hostedClusters, nodePools } from "../../../api/provisioning/hypershift.ts";
import { managedClusters } from "../../../api/registration/managed-cluster.ts";
import { ignoreNotFound } from "../../../kube/errors.ts";
import { poolsOf } from "../cluster-objects.ts";
import { curatorManager } from "../patches.ts";
import type { Timeouts } from "../timeouts.ts";
import { unpauseDeployment, unpauseHosted } from "./install.ts";
import { type Action, byType, done, type StepCheck, type StepContext, stepFailure } from "./step.ts";

/** On a cloud, deleting a HostedCluster leaves its network and roles behind. */
export function refuseHostedDestroy({ spec }: HostedCluster): string | undefined {
  const platform = spec?.platform?.type;
  if (platform === "KubeVirt" || platform === "Agent") return undefined;
  return `a hosted cluster on ${platform ?? "no platform"} cannot be destroyed by a curator, only one on KubeVirt or Agent; use: hcp destroy cluster`;
}

/** Returns the object if finalizers are holding it. */
async function remove<T extends KubeObject>(step: StepContext, resource: ResourceOf<T>): Promise<T | undefined> {
  const { client, target } = step;
  const { metadata } = (await client.get(resource, target)) ?? {};
  if (!metadata) return undefined;
  await client.delete(resource, metadata, { uid: metadata.uid });
  step.log(`Deleted ${resource.kind} ${fullName(metadata)}`);
  const held = await client.get(resource, target);
  return held?.metadata.deletionTimestamp ? held : undefined;
}

export const detach: Action = async (step) => void (await remove(step, managedClusters));

// A paused cluster is never torn down. It is unpaused after its deletion, since before would install it.
export const destroy = byType({
  async hive(step) {
    const held = await remove(step, clusterDeployments);
    if (held) await unpauseDeployment(step, held).catch(ignoreNotFound);
  },
  async hosted(step) {
    const { client, target } = step;
    const hosted = await client.get(hostedClusters, target);
    const refusal = hosted && refuseHostedDestroy(hosted);
    if (refusal) throw stepFailure(refusal);

    // First, while the cluster's agent can still remove what the hub gave it.
    await detach(step);
    const clusters = await step.watch(managedClusters, target);
    await step.until("Timed out waiting for the cluster to detach", () =>
      clusters.get(target.name)
        ? {
            state: "waiting",
            why: `the ManagedCluster ${target.name} is still being deleted`,
            timeout: step.timeouts.jobMonitor,
          }
        : done,
    );
    const held = await remove(step, hostedClusters);
    if (held) await unpauseHosted(step, hostedClusters, held).catch(ignoreNotFound);
    for (const pool of poolsOf(await client.list(nodePools, { namespace: target.namespace }), target.name)) {
      if (pool.spec?.pausedUntil !== "true") continue;
      await client.delete(nodePools, pool.metadata, { uid: pool.metadata.uid });
      await unpauseHosted(step, nodePools, pool).catch(ignoreNotFound);
    }
  },
});

/** Only absence is success: an uninstall that has failed leaves the object, and is tried again. */
export function checkRemoval(
  cluster: ClusterDeployment | HostedCluster | undefined,
  report: { type: string; job: string },
  timeouts: Timeouts,
): StepCheck {
  if (!cluster) return { state: "done", conditions: [succeeded(report.type, report.job)] };
  const failure = cluster.status?.conditions?.find(
    ({ type, status }) => status === "True" && ["DeprovisionLaunchError", "AuthenticationFailure"].includes(type),
  );
  const notice = failure && `${failure.type} - ${failure.message}`;
  const why = notice ?? `the ${cluster.kind} is ${cluster.metadata.deletionTimestamp ? "still" : "not"} being deleted`;
  return { state: "waiting", why, notice, timeout: timeouts.provision, conditions: [running(report.type, report.job)] };
}

function followRemoval<T extends ClusterDeployment | HostedCluster>(resource: ResourceOf<T>, type: string): Action {
  return async (step) => {
    const clusters = await step.watch(resource, step.target);
    const report = { type, job: `${step.target.name}-uninstall` };
    await step.until("Timed out waiting for the cluster to be destroyed", () =>
      checkRemoval(clusters.get(step.target), report, step.timeouts),
    );
  };
}

export const monitorDestroy = byType({
  hive: followRemoval(clusterDeployments, "hive-uninstalling-job"),
  hosted: followRemoval(hostedClusters, "hypershift-uninstalling-job"),
});

/** The controller does it once this Job has ended, and only if nothing in the namespace is still in use. */
export const askToDeleteNamespace: Action = async ({ client, target }) => {
  await client.patch(
    clusterCurators,
    target,
    { spec: { desiredCuration: "delete-cluster-namespace" } },
    curatorManager,
  );
};
