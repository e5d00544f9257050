import semver from "semver";
import { fullName } from "../../../api/object.ts";
import { importAnnotations } from "../../../api/provisioning/import.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { mirrored } from "../../../api/upgrade/mirror.ts";
import type { ManifestWork } from "../../../api/work/manifest-work.ts";
import type { TopologyParts } from "../../../clusterversion/cluster-api.ts";
import { block, type UpgradeGoal } from "../../../clusterversion/hops.ts";
import { type Installation, knownVersionOf } from "../../../clusterversion/installations.ts";
import { clusterApiDriver } from "./cluster-api.ts";
import type { PlatformDriver } from "./driver.ts";
import { hostedDriver } from "./hosted.ts";
import { standaloneDriver, unreportedDriver } from "./standalone.ts";

export interface DriverInput {
  readonly cluster: ManagedCluster;
  readonly installation: Installation;
  readonly topologyParts: ReadonlyMap<string, TopologyParts>;
  /** The upgrade's work for the cluster's platform. */
  readonly work: ManifestWork | undefined;
  readonly acknowledged: readonly string[];
  readonly mirror: string | undefined;
}

/** OpenShift's versions begin at 4. */
export function isKubernetes({ version }: UpgradeGoal): boolean {
  return semver.major(version) === 1;
}

export function driverFor(stated: UpgradeGoal, input: DriverInput): PlatformDriver {
  const { cluster, installation, topologyParts, work, acknowledged, mirror } = input;
  const { facts, hosted, pools, topology } = installation;
  const goal = { ...stated, image: stated.image && mirrored(stated.image, mirror) };
  const known = knownVersionOf(cluster);
  if (isKubernetes(goal)) {
    const parts = topology && topologyParts.get(fullName(topology.metadata));
    if (topology && parts) return clusterApiDriver(goal, topology, parts);
    const remedy = `if it has one, annotate the ManagedCluster with ${importAnnotations.from}: NAMESPACE`;
    return unable(
      known,
      `${goal.version} is a version of Kubernetes, and it has no Cluster API Cluster with a topology; ${remedy}`,
    );
  }
  if (hosted) return hostedDriver(goal, { hosted, pools, guest: facts, acknowledged, mirror });
  if (facts) return standaloneDriver(goal, facts, acknowledged, work);
  if (topology && !known)
    return unable(undefined, `it is a Cluster API cluster, and ${goal.version} is no version of Kubernetes`);
  return unreportedDriver(goal, known, work);
}

function unable(version: string | undefined, why: string): PlatformDriver {
  return {
    version,
    failing: undefined,
    next: () => block("consent", why),
    follow: () => ({ progress: { state: "Initialized", verified: false, message: why, isFailing: true }, orders: {} }),
  };
}
