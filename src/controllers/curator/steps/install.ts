import { findCondition } from "../../../api/conditions.ts";
import { running, succeeded } from "../../../api/curator/conditions.ts";
import { annotations } from "../../../api/keys.ts";
import { fullName, type ResourceOf } from "../../../api/object.ts";
import { type ClusterDeployment, clusterDeployments, isPausedInHive } from "../../../api/provisioning/hive.ts";
import { type HostedCluster, hostedClusters, type NodePool, nodePools } from "../../../api/provisioning/hypershift.ts";
import { importCondition } from "../../../api/provisioning/import.ts";
import { clusterCondition, type ManagedCluster, managedClusters } from "../../../api/registration/managed-cluster.ts";
import { hostedBlock } from "../../../clusterversion/hosted.ts";
import { hasCondition, poolsOf } from "../cluster-objects.ts";
import { curatorManager } from "../patches.ts";
import type { Timeouts } from "../timeouts.ts";
import { type Action, byType, done, type StepCheck, type StepContext, waitingFor } from "./step.ts";

const timedOut = "Timed out waiting for job";

function gone(kind: string): StepCheck {
  return { state: "failed", why: `the ${kind} was deleted` };
}

/** Hive never takes `ProvisionStopped` back, even when `installAttemptsLimit` is raised. */
export function whyStopped({ status }: ClusterDeployment): string | undefined {
  const stopped = findCondition(status?.conditions, "ProvisionStopped");
  if (stopped?.status !== "True") return undefined;
  const failure = findCondition(status?.conditions, "ProvisionFailed");
  const causes = [stopped.message ?? stopped.reason, failure?.status === "True" && failure.message];
  return causes.filter(Boolean).join(": ") || "Hive has stopped";
}

/** A failed attempt is no failure: Hive tries again until it says that it has stopped. */
export function checkHiveInstall(deployment: ClusterDeployment | undefined, timeouts: Timeouts): StepCheck {
  if (!deployment || deployment.metadata.deletionTimestamp) return gone("ClusterDeployment");
  const { spec, status } = deployment;
  const type = "hive-provisioning-job";
  const job = status?.provisionRef?.name && `${status.provisionRef.name}-provision`;
  if (spec?.installed || status?.webConsoleURL) return { state: "done", conditions: job ? [succeeded(type, job)] : [] };

  const attempts = status?.installRestarts ?? 0;
  const stopped = whyStopped(deployment);
  if (stopped) return { state: "failed", why: `Failure detected: ${stopped}` };
  if (job || attempts > 0) {
    const conditions = job ? [running(type, job)] : [];
    return { state: "waiting", why: "Hive is installing the cluster", timeout: timeouts.provision, conditions };
  }
  // What is required may still be on its way from Git.
  const requirements = findCondition(status?.conditions, "RequirementsMet");
  const notice = requirements?.status === "False" ? `Requirements not met - ${requirements.message}` : undefined;
  return { state: "waiting", why: notice ?? "Hive has not begun", timeout: timeouts.jobMonitor, notice };
}

/** Why a hosted cluster is not ready. Undefined if it is. */
export function whyHostedNotReady(hosted: HostedCluster): string | undefined {
  const wanted = {
    Available: "True",
    Degraded: "False",
    ClusterVersionAvailable: "True",
    ClusterVersionProgressing: "False",
  };
  const [type] = Object.entries(wanted).find(([each, value]) => !hasCondition(hosted, each, value)) ?? [];
  if (!type) return undefined;
  const condition = findCondition(hosted.status?.conditions, type);
  if (!condition) return `${type} is not reported`;
  return `${type} is ${condition.status}${condition.message ? `: ${condition.message}` : ""}`;
}

export function checkHostedInstall(hosted: HostedCluster | undefined, timeouts: Timeouts): StepCheck {
  if (!hosted || hosted.metadata.deletionTimestamp) return gone("HostedCluster");
  const [type, job] = ["hypershift-provisioning-job", `${hosted.metadata.name}-provision`];
  const why = whyHostedNotReady(hosted);
  if (!why) return { state: "done", conditions: [succeeded(type, job)] };
  const hasBegun = (hosted.status?.conditions?.length ?? 0) > 0;
  return {
    state: "waiting",
    why: hasBegun ? why : "HyperShift has not begun",
    timeout: hasBegun ? timeouts.provision : timeouts.jobMonitor,
    notice: hostedBlock(hosted),
    conditions: [running(type, job)],
  };
}

export function checkImport(managed: ManagedCluster | undefined, name: string, timeouts: Timeouts): StepCheck {
  const wait = (why: string): StepCheck => waitingFor(why, timeouts.jobMonitor);
  if (!managed) return wait(`there is no ManagedCluster ${name}`);
  const isDenied =
    hasCondition(managed, "HubDeniedManagedCluster") ||
    (clusterCondition(managed, "accepted")?.reason === "HubClusterAdminDenied" && !managed.spec?.hubAcceptsClient);
  if (isDenied) return { state: "failed", why: "ManagedCluster join denied" };
  const available = clusterCondition(managed, "available");
  if (available?.status === "True") return done;
  if (!managed.spec?.hubAcceptsClient) return wait("the ManagedCluster lacks spec.hubAcceptsClient: true");
  const imported = findCondition(managed.status?.conditions, importCondition);
  return wait((imported?.status === "False" ? imported : available)?.message ?? "the cluster's agent has not reported");
}

export async function unpauseDeployment(step: StepContext, { metadata, spec }: ClusterDeployment): Promise<void> {
  const isPaused = isPausedInHive(metadata);
  const hasNoAttempts = spec?.installAttemptsLimit === 0 && !metadata.deletionTimestamp;
  if (!isPaused && !hasNoAttempts) return;
  const patch = {
    metadata: { uid: metadata.uid, ...(isPaused && { annotations: { [annotations.hiveReconcilePause]: null } }) },
    ...(hasNoAttempts && { spec: { installAttemptsLimit: 1 } }),
  };
  await step.client.patch(clusterDeployments, metadata, patch, curatorManager);
  step.log(`Unpaused ClusterDeployment ${fullName(metadata)}`);
}

/** Only `pausedUntil: "true"` is removed. A pause until a date was scheduled on purpose. */
export async function unpauseHosted<T extends HostedCluster | NodePool>(
  step: StepContext,
  resource: ResourceOf<T>,
  { metadata, spec }: T,
): Promise<void> {
  if (spec?.pausedUntil !== "true") return;
  const patch = { metadata: { uid: metadata.uid }, spec: { pausedUntil: null } };
  await step.client.patch(resource, metadata, patch, curatorManager);
  step.log(`Unpaused ${resource.kind} ${fullName(metadata)}`);
}

function followHive(activates: boolean): Action {
  return async (step) => {
    const deployment = activates && (await step.client.get(clusterDeployments, step.target));
    if (deployment) await unpauseDeployment(step, deployment);
    const deployments = await step.watch(clusterDeployments, step.target);
    await step.until(timedOut, () => checkHiveInstall(deployments.get(step.target), step.timeouts));
  };
}

function followHosted(activates: boolean): Action {
  return async (step) => {
    const { target } = step;
    const hosted = activates && (await step.client.get(hostedClusters, target));
    if (hosted) await unpauseHosted(step, hostedClusters, hosted);
    const clusters = await step.watch(hostedClusters, target);
    const pools = activates ? await step.watch(nodePools, { namespace: target.namespace }) : undefined;
    await step.until(timedOut, async () => {
      // In the loop, because a pool may come from Git later than its cluster.
      for (const pool of poolsOf(pools?.items() ?? [], target.name)) await unpauseHosted(step, nodePools, pool);
      return checkHostedInstall(clusters.get(target), step.timeouts);
    });
  };
}

export const activateAndMonitor = byType({ hive: followHive(true), hosted: followHosted(true) });
export const monitorInstall = byType({ hive: followHive(false), hosted: followHosted(false) });

export const monitorImport: Action = async (step) => {
  const { name } = step.target;
  const clusters = await step.watch(managedClusters, { name });
  await step.until("Time out waiting for cluster to import", () =>
    checkImport(clusters.get(name), name, step.timeouts),
  );
};
