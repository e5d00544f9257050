import semver from "semver";
import { valueAt } from "../../../api/field-path.ts";
import type { KubeObject } from "../../../api/object.ts";
import { type Topology, type Worker, workerLists } from "../../../api/topology/cluster.ts";
import type { ClusterClass } from "../../../api/topology/cluster-class.ts";
import { topologyAnnotations, topologyLabels, withLeadingV } from "../../../api/topology/keys.ts";
import { isRollingOut } from "../../../clusterversion/cluster-api.ts";
import { type CurrentState, type CurrentWorker, currentOf, workerKinds } from "./current.ts";
import { workerVersionPath } from "./references.ts";

export interface Wait {
  readonly cause: "UpgradePending" | "UpgradeDeferred" | "CreatePending";
  readonly why: string;
}

/** The version that a control plane or a worker gets in this pass. One that waits gets no change at all. */
export interface VersionStep {
  readonly version: string;
  readonly wait?: Wait;
}

export interface UpgradePlan {
  readonly controlPlane: VersionStep;
  readonly workers: ReadonlyMap<Worker, VersionStep>;
}

export function versionAt(object: KubeObject | undefined, path: readonly string[]): string | undefined {
  const version = valueAt(object, path);
  return typeof version === "string" && semver.valid(version) ? withLeadingV(version) : undefined;
}

export function skipsVersionChecks({ cluster }: Topology): boolean {
  return cluster.metadata.annotations?.[topologyAnnotations.skipVersionCheck] !== undefined;
}

export function versionErrors(topology: Topology, clusterClass: ClusterClass, current: CurrentState): string[] {
  const running = versionAt(current.controlPlane, ["spec", "version"]);
  if (!running || skipsVersionChecks(topology)) return [];
  const next = nextVersion(running, topology.version, clusterClass);
  const change = `spec.topology.version cannot go from ${running} to ${topology.version}`;
  if (semver.lt(next, running)) return [`${change}: a cluster is never downgraded`];
  const isOneStep = semver.major(next) === semver.major(running) && semver.minor(next) <= semver.minor(running) + 1;
  const step = `v${semver.major(running)}.${semver.minor(running) + 1}`;
  return isOneStep ? [] : [`${change}: go one minor version at a time, first to ${step}`];
}

/** A class that lists its versions leads through the newest of each minor version on the way. */
function nextVersion(running: string, wanted: string, { kubernetesVersions }: ClusterClass): string {
  if (semver.minor(wanted) <= semver.minor(running) + 1) return wanted;
  return semver.maxSatisfying(kubernetesVersions, `${semver.major(running)}.${semver.minor(running) + 1}.x`) ?? wanted;
}

/** Why the cluster has not settled at its control plane's version. Undefined if it has. */
export function whyUpgradeUnfinished(topology: Topology, current: CurrentState): string | undefined {
  const running = versionAt(current.controlPlane, ["spec", "version"]);
  const behind = topology.workers
    .flatMap((worker) => currentOf(current, worker) ?? [])
    .find((worker) => versionAt(worker.object, workerVersionPath) !== running || isUpgrading(worker, current));
  return whyControlPlaneUnstable(current.controlPlane) ?? (behind && `${behind.name} has not reached ${running}`);
}

function whyControlPlaneUnstable(controlPlane: KubeObject | undefined): string | undefined {
  const [declared, reached] = [
    versionAt(controlPlane, ["spec", "version"]),
    versionAt(controlPlane, ["status", "version"]),
  ];
  if (!declared || !reached) return "the control plane is being provisioned";
  const builds = [declared, reached].map((version) => version.split("+")[1]);
  const isNewBuild = semver.eq(declared, reached) && builds.every(Boolean) && builds[0] !== builds[1];
  return semver.gt(declared, reached) || isNewBuild ? `the control plane is upgrading to ${declared}` : undefined;
}

function isUpgrading({ list, name, object }: CurrentWorker, { machines }: CurrentState): boolean {
  const versions = machines
    .filter(
      ({ metadata: { labels = {} } }) =>
        labels[workerKinds[list].label] === name ||
        (list === "machinePools" && labels[topologyLabels.machinePool] === object.metadata.name),
    )
    .flatMap((machine) => versionAt(machine, ["spec", "version"]) ?? []);
  if (versions.length > 0) return versions.some((version) => version !== versionAt(object, workerVersionPath));

  // Many pools have no Machines, and then only the status can tell.
  return isRollingOut(object);
}

/** The control plane moves first, once everything has reached its last version. Workers follow, in their order. */
export function planUpgrade(topology: Topology, clusterClass: ClusterClass, current: CurrentState): UpgradePlan {
  const running = versionAt(current.controlPlane, ["spec", "version"]) ?? topology.version;
  const isForced = skipsVersionChecks(topology);
  let controlPlane: VersionStep = { version: running };
  if (running !== topology.version) {
    const why = isForced ? undefined : whyUpgradeUnfinished(topology, current);
    const version = isForced ? topology.version : nextVersion(running, topology.version, clusterClass);
    controlPlane = why ? { version: running, wait: { cause: "UpgradePending", why } } : { version };
  }

  const { version } = controlPlane;
  const isStarting = version !== running;
  const blocker = isStarting
    ? `the control plane is upgrading to ${version}`
    : current.controlPlane && whyControlPlaneUnstable(current.controlPlane);
  const concurrency = Number(topology.cluster.metadata.annotations?.[topologyAnnotations.upgradeConcurrency] ?? 1);
  const workers = new Map<Worker, VersionStep>();
  for (const list of workerLists) {
    const busy = current.workers
      .filter(
        (worker) => worker.list === list && !worker.object.metadata.deletionTimestamp && isUpgrading(worker, current),
      )
      .map(({ name }) => name);
    let heldAt: string | undefined;
    for (const worker of topology.workers.filter((each) => each.list === list)) {
      const { annotations = {} } = worker.metadata;
      if (topologyAnnotations.holdUpgrades in annotations) heldAt ??= worker.name;
      const live = currentOf(current, worker)?.object;
      const waitOf = (): Wait | undefined => {
        if (live?.metadata.deletionTimestamp)
          return { cause: "CreatePending", why: "its predecessor is being deleted" };
        if (!live) return blocker ? { cause: "CreatePending", why: blocker } : undefined;
        if (versionAt(live, workerVersionPath) === version) return undefined;
        if (heldAt) return { cause: "UpgradeDeferred", why: `${heldAt} has ${topologyAnnotations.holdUpgrades}` };
        if (topologyAnnotations.deferUpgrade in annotations) {
          return { cause: "UpgradeDeferred", why: `it has ${topologyAnnotations.deferUpgrade}` };
        }
        const others = busy.filter((name) => name !== worker.name);
        const why = blocker ?? (others.length >= concurrency ? `${others.join(", ")} must finish first` : undefined);
        if (why) return { cause: "UpgradePending", why };
        if (!busy.includes(worker.name)) busy.push(worker.name);
        return undefined;
      };
      workers.set(worker, { version, wait: waitOf() });
    }
  }
  return { controlPlane, workers };
}
