import { clusterImageSets } from "../../api/cluster-image-set.ts";
import { type ConditionUpdate, findCondition, timestamp } from "../../api/conditions.ts";
import { fullName, type KubeObject } from "../../api/object.ts";
import {
  type ClusterDeployment,
  clusterDeployments,
  isPausedInHive,
  type MachinePool,
  machinePools,
} from "../../api/provisioning/hive.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { manager } from "../field-manager.ts";
import { outcomeOf } from "../outcome.ts";
import type { Cloud } from "./cloud.ts";
import { Installer, simulated } from "./installer.ts";
import { versionOfImage, versionOfSet } from "./release.ts";

/** Simulates Hive for ClusterDeployments. */
export class SimulatedHive extends Installer<ClusterDeployment> {
  readonly #imageSets: Informer<KubeObject>;

  constructor(cluster: Cluster, cloud: Cloud) {
    super(cluster, cloud, clusterDeployments, "hive.openshift.io/deprovision");
    this.#imageSets = this.loop.watch(clusterImageSets, (_before, _after, name) =>
      this.cache
        .items()
        .filter(({ spec }) => spec?.provisioning?.imageSetRef?.name === name)
        .map(({ metadata }) => fullName(metadata)),
    );
  }

  protected pausedUntil(deployment: ClusterDeployment): number {
    return isPausedInHive(deployment.metadata) ? Number.POSITIVE_INFINITY : 0;
  }

  protected destroying(fails: boolean): ConditionUpdate[] {
    const reason = fails ? "DeprovisionFailed" : "Deprovisioning";
    return [simulated("Provisioned", false, reason), simulated("DeprovisionLaunchError", fails, reason)];
  }

  protected async advance(deployment: ClusterDeployment): Promise<undefined> {
    const { metadata, spec = {}, status = {} } = deployment;
    const now = timestamp(this.cluster.clock.now());
    if (spec.installed) return this.#reportInstalled(deployment, now);
    // For good, even if the limit is raised.
    if (findCondition(status.conditions, "ProvisionStopped")?.status === "True") return undefined;

    const { releaseImage, imageSetRef } = spec.provisioning ?? {};
    const set = this.#imageSets.get(imageSetRef?.name ?? "");
    if (!releaseImage && !set) {
      const message = `ClusterImageSet ${imageSetRef?.name ?? "(none is named)"} was not found`;
      return this.report(deployment, {
        conditions: [simulated("RequirementsMet", false, "ClusterImageSetNotFound", message)],
      });
    }
    if (spec.installAttemptsLimit === 0) return this.report(deployment, { conditions: stopped });

    const version = set && !releaseImage ? versionOfSet(set) : versionOfImage(releaseImage);
    const infraID = `${metadata.name}-${metadata.uid?.slice(0, 5)}`;
    const provision = `${metadata.name}-0-${metadata.uid?.slice(0, 5)}`;
    if (!status.provisionRef) {
      const fields = { provisionRef: { name: provision }, installVersion: version, installStartedTimestamp: now };
      return this.report(deployment, { fields, conditions: provisioning });
    }

    const outcome = outcomeOf(deployment, metadata.name, releaseImage, imageSetRef?.name);
    if (outcome === "neverReady") return undefined;
    const secretName = `${provision}-admin-kubeconfig`;
    const failure =
      outcome === "failing" ? "The installer failed" : await this.provide(deployment, version, secretName);
    if (failure) {
      const conditions = [simulated("ProvisionFailed", true, "UnknownError", failure), ...stopped];
      return this.report(deployment, { fields: { installRestarts: spec.installAttemptsLimit ?? 1 }, conditions });
    }
    const clusterMetadata = { clusterID: metadata.uid, infraID, adminKubeconfigSecretRef: { name: secretName } };
    const patch = { metadata: { uid: metadata.uid }, spec: { installed: true, clusterMetadata } };
    this.cache.assume(await this.cluster.client.patch(clusterDeployments, metadata, patch, { manager }));
    return undefined;
  }

  /** A change of power state is reported as under way first, and carried out in the next step. */
  async #nextPowerState({ metadata, spec, status }: ClusterDeployment): Promise<string> {
    const isRunning = spec?.powerState !== "Hibernating";
    const [underWay, goal] = isRunning ? ["StartingMachines", "Running"] : ["Stopping", "Hibernating"];
    const present = status?.powerState ?? "Running";
    if (present !== underWay) return present === goal ? goal : underWay;
    await this.cloud.setRunning(metadata.uid ?? "", isRunning);
    return goal;
  }

  async #reportInstalled(deployment: ClusterDeployment, now: string): Promise<undefined> {
    const powerState = await this.#nextPowerState(deployment);
    const isGoingDown = deployment.spec?.powerState === "Hibernating";
    const domain = `${deployment.metadata.name}.simulated.invalid`;
    const fields = {
      installedTimestamp: deployment.status?.installedTimestamp ?? now,
      powerState,
      apiURL: `https://api.${domain}:6443`,
      webConsoleURL: `https://console.apps.${domain}`,
    };
    const conditions = [
      simulated("ProvisionFailed", false, "ProvisionSucceeded"),
      simulated("ProvisionStopped", false, "ProvisionNotStopped"),
      simulated("Provisioned", true, "Provisioned"),
      simulated("Ready", powerState === "Running", isGoingDown ? "StoppingOrHibernating" : powerState),
      simulated("Hibernating", powerState === "Hibernating", isGoingDown ? powerState : "ResumingOrRunning"),
    ];
    return this.report(deployment, { fields, conditions });
  }
}

const provisioning = [
  simulated("RequirementsMet", true, "AllRequirementsMet"),
  simulated("ProvisionStopped", false, "ProvisionNotStopped"),
  simulated("Provisioned", false, "Provisioning"),
];

const stopped = [
  simulated("ProvisionStopped", true, "InstallAttemptsLimitReached", "No install attempts are left"),
  simulated("Provisioned", false, "ProvisionStopped"),
];

/** Stands for the 10 minutes after which Hive looks again at machines that were not ready. */
const rereadInterval = 1000;

/** Brings the MachinePools of installed clusters to their size. */
export class SimulatedMachinePools extends LoopController {
  readonly #pools: Informer<MachinePool>;
  readonly #deployments: Informer<ClusterDeployment>;
  readonly #rereadAt = new Map<string, number>();

  constructor(cluster: Cluster) {
    super(cluster, "simulated-machinepools");
    this.#pools = this.loop.watchPrimary(machinePools);
    this.#deployments = this.loop.watch(clusterDeployments, (_before, _after, key) =>
      this.#pools.items().flatMap((pool) => (deploymentOf(pool) === key ? fullName(pool.metadata) : [])),
    );
  }

  protected async reconcile(key: string): Promise<number | undefined> {
    const pool = this.#pools.get(key);
    const deployment = pool && this.#deployments.get(deploymentOf(pool));
    if (!pool || !deployment || isPausedInHive(deployment.metadata)) return undefined;
    if (findCondition(deployment.status?.conditions, "Provisioned")?.status !== "True") return undefined;

    const { autoscaling, replicas: fixed = 1 } = pool.spec ?? {};
    const replicas = autoscaling?.minReplicas ?? fixed;
    const now = this.cluster.clock.now();
    if (pool.status?.replicas !== replicas) this.#rereadAt.set(key, now + rereadInterval);
    const rereadAt = this.#rereadAt.get(key) ?? now;
    const outcome = now < rereadAt ? "neverReady" : outcomeOf(pool, pool.metadata.name);
    const machineSet = {
      name: `${pool.metadata.name}-simulated`,
      replicas,
      minReplicas: replicas,
      maxReplicas: autoscaling?.maxReplicas ?? replicas,
      readyReplicas:
        outcome === "ready" ? replicas : Math.min(replicas, pool.status?.machineSets?.[0]?.readyReplicas ?? 0),
      ...(outcome === "failing" && {
        errorReason: "InsufficientResources",
        errorMessage: "No machine started (simulated)",
      }),
    };
    const fields = { replicas, machineSets: [machineSet] };
    await updateStatus(this.cluster, { resource: machinePools, cache: this.#pools }, pool, { fields });
    return now < rereadAt ? rereadAt : undefined;
  }
}

function deploymentOf({ metadata, spec }: MachinePool): string {
  return `${metadata.namespace}/${spec?.clusterDeploymentRef?.name}`;
}
