import semver from "semver";
import { type ConditionUpdate, findCondition, timestamp } from "../../api/conditions.ts";
import { fullName } from "../../api/object.ts";
import { type HostedCluster, hostedClusters, type NodePool, nodePools } from "../../api/provisioning/hypershift.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { LoopController } from "../../kube/control-loop.ts";
import type { Informer } from "../../kube/informer.ts";
import { updateStatus } from "../../kube/status.ts";
import { isMulti, offersFrom, releaseOf } from "../openshift/releases.ts";
import { requestedFailureOf } from "../openshift/simulation.ts";
import { outcomeOf, type SimulatedOutcome } from "../outcome.ts";
import type { Cloud } from "./cloud.ts";
import { Installer, simulated } from "./installer.ts";
import { versionOfImage } from "./release.ts";

function pausedUntil({ spec }: HostedCluster | NodePool): number {
  return spec?.pausedUntil === "true" ? Number.POSITIVE_INFINITY : Date.parse(spec?.pausedUntil ?? "") || 0;
}

/** Simulates HyperShift for HostedClusters. An install is the first entry of the history, and an upgrade any other. */
export class SimulatedHyperShift extends Installer<HostedCluster> {
  constructor(cluster: Cluster, cloud: Cloud) {
    super(cluster, cloud, hostedClusters, "hypershift.openshift.io/finalizer");
  }

  protected pausedUntil(hosted: HostedCluster): number {
    return pausedUntil(hosted);
  }

  protected destroying(fails: boolean): ConditionUpdate[] {
    return [simulated("CloudResourcesDestroyed", false, fails ? "DestroyFailed" : "RemainingCloudResources")];
  }

  protected async advance(hosted: HostedCluster): Promise<undefined> {
    const { metadata, spec, status } = hosted;
    const image = spec?.release?.image ?? "";
    const version = versionOfImage(image);
    const now = timestamp(this.cluster.clock.now());
    const past = status?.version?.history ?? [];
    const isNew = past[0]?.image !== image;
    const observedGeneration = metadata.generation;
    const block = isNew ? whyBlocked(hosted, version) : undefined;
    if (block) {
      const conditions = [simulated("Progressing", false, "Blocked", block), upgradeable(hosted)];
      return this.report(hosted, { conditions, observedGeneration });
    }
    const started = { state: "Partial", image, version, startedTime: now, completionTime: null, verified: false };
    const [current = started, ...earlier] = isNew ? [started, ...past] : past;

    let outcome: SimulatedOutcome = isNew
      ? "neverReady"
      : current.state === "Completed"
        ? "ready"
        : outcomeOf(hosted, metadata.name, image);
    let { kubeconfig } = status ?? {};
    let failure: string | undefined;
    if (outcome === "ready" && !kubeconfig) {
      const name = `${metadata.name}-admin-kubeconfig`;
      failure = await this.provide(hosted, version, name);
      if (failure) outcome = "failing";
      else kubeconfig = { name };
    }

    const entry =
      outcome === "ready" ? { ...current, state: "Completed", completionTime: current.completionTime ?? now } : current;
    const offers = spec?.channel ? offersFrom(version, spec.channel, isMulti(image)) : undefined;
    const desired = { ...releaseOf(version), image };
    const versionStatus = {
      desired,
      observedGeneration,
      availableUpdates: offers?.available.length ? offers.available : null,
      history: [entry, ...earlier],
    };
    const conditions = [
      ...hostedConditions(version, outcome, kubeconfig !== undefined, failure),
      upgradeable(hosted),
      simulated("ClusterVersionRetrievedUpdates", offers !== undefined, offers ? "AsExpected" : "NoChannel"),
    ];
    return this.report(hosted, { fields: { kubeconfig, version: versionStatus }, conditions, observedGeneration });
  }
}

function upgradeable(hosted: HostedCluster): ConditionUpdate {
  const holds = requestedFailureOf(hosted) !== "not-upgradeable";
  return simulated("ClusterVersionUpgradeable", holds, holds ? "FromClusterVersion" : "AdminAckRequired");
}

/** HyperShift checks neither the update graph nor the size of the step. */
function whyBlocked(hosted: HostedCluster, version: string): string | undefined {
  if (requestedFailureOf(hosted) === "refused") return "The release image could not be looked up";
  const minors = semver.minor(version) - semver.minor(hosted.status?.version?.desired?.version ?? version);
  if (minors < 0) return "A downgrade to an earlier minor version is not supported";
  return minors > 0 && upgradeable(hosted).status === "False" ? "The cluster version is not upgradeable" : undefined;
}

function hostedConditions(
  version: string,
  outcome: SimulatedOutcome,
  isUp: boolean,
  failure = "The rollout failed",
): ConditionUpdate[] {
  const isDone = outcome === "ready";
  const fails = outcome === "failing";
  const progress = isDone ? `Cluster version is ${version}` : `Working towards ${version}`;
  return [
    simulated("Available", isUp, isUp ? "AsExpected" : "WaitingForAvailable"),
    simulated("Progressing", !isDone, isDone ? "AsExpected" : "Progressing", progress),
    // Any Deployment of the control plane that lacks a replica counts, as in every rollout.
    simulated("Degraded", !isDone, isDone ? "AsExpected" : "UnavailableReplicas", fails ? failure : undefined),
    simulated("ClusterVersionAvailable", isUp, "FromClusterVersion", isDone ? `Done applying ${version}` : progress),
    simulated("ClusterVersionProgressing", !isDone, "FromClusterVersion", progress),
    simulated("ClusterVersionSucceeding", !fails, "FromClusterVersion", fails ? failure : progress),
  ];
}

/** Brings the NodePools of available clusters to their size and release. */
export class SimulatedNodePools extends LoopController {
  readonly #pools: Informer<NodePool>;
  readonly #clusters: Informer<HostedCluster>;

  constructor(cluster: Cluster) {
    super(cluster, "simulated-nodepools");
    this.#pools = this.loop.watchPrimary(nodePools);
    this.#clusters = this.loop.watch(hostedClusters, (_before, _after, key) =>
      this.#pools.items().flatMap((pool) => (clusterOf(pool) === key ? fullName(pool.metadata) : [])),
    );
  }

  protected async reconcile(key: string): Promise<number | undefined> {
    const pool = this.#pools.get(key);
    if (!pool) return undefined;
    const hosted = this.#clusters.get(clusterOf(pool));
    if (!hosted || hosted.metadata.deletionTimestamp) {
      // Pools go with the cluster that they served.
      if (!hosted && pool.status?.version)
        await this.cluster.client.delete(nodePools, pool.metadata, { uid: pool.metadata.uid });
      return undefined;
    }
    const resumeAt = pausedUntil(pool);
    if (resumeAt > this.cluster.clock.now()) return Number.isFinite(resumeAt) ? resumeAt : undefined;
    if (findCondition(hosted.status?.conditions, "Available")?.status !== "True") return undefined;

    const { metadata, spec = {}, status = {} } = pool;
    const wanted = {
      version: versionOfImage(spec.release?.image),
      replicas: spec.autoScaling?.min ?? spec.replicas ?? 0,
    };
    const controlPlane = hosted.status?.version?.desired?.version ?? wanted.version;
    // A higher patch release is not held back.
    if (semver.minor(wanted.version) > semver.minor(controlPlane)) {
      const why = `the latest version supported is: "${controlPlane}"`;
      const held = simulated("ValidReleaseImage", false, "ValidationFailed", why);
      await updateStatus(this.cluster, { resource: nodePools, cache: this.#pools }, pool, {
        conditions: [held],
        observedGeneration: metadata.generation,
      });
      return undefined;
    }
    const isThere = status.version === wanted.version && status.replicas === wanted.replicas;
    const hasBegun = findCondition(status.conditions, "Ready")?.status === "False";
    const outcome = isThere ? "ready" : hasBegun ? outcomeOf(pool, metadata.name, spec.release?.image) : "neverReady";
    const reason = { ready: "AsExpected", neverReady: "WaitingForNodes", failing: "MachineCreationFailed" }[outcome];
    const conditions = [
      simulated("Ready", outcome === "ready", reason),
      simulated("ValidReleaseImage", true, "AsExpected"),
      simulated("AllMachinesReady", outcome === "ready", reason),
      simulated("UpdatingVersion", outcome !== "ready" && status.version !== wanted.version, reason),
    ];
    const update = { fields: outcome === "ready" ? wanted : {}, conditions, observedGeneration: metadata.generation };
    await updateStatus(this.cluster, { resource: nodePools, cache: this.#pools }, pool, update);
    return undefined;
  }
}

function clusterOf({ metadata, spec }: NodePool): string {
  return `${metadata.namespace}/${spec?.clusterName}`;
}
