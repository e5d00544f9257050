import { randomUUID } from "node:crypto";
import semver from "semver";
import { crdOf } from "../../api/kind.ts";
import { typeMeta } from "../../api/object.ts";
import { clusterClaims } from "../../api/registration/cluster-claim.ts";
import { clusterVersionName, clusterVersions } from "../../api/upgrade/cluster-version.ts";
import { ensure } from "../../apply/ensure.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { firstVersion } from "./releases.ts";
import { asSimulator, simulatedLabel } from "./simulation.ts";
import { VersionSimulator } from "./version-simulator.ts";

export interface OpenShiftOptions {
  /** The version that the cluster starts at. */
  readonly version?: string;
  /** Milliseconds between two steps of an update. */
  readonly stepInterval?: number;
}

/** Makes a cluster look like OpenShift to an upgrade. CRDs that it already has are kept. Returns a way to stop. */
export async function simulateOpenShift(
  cluster: Cluster,
  { version = firstVersion, stepInterval = 1000 }: OpenShiftOptions = {},
): Promise<() => Promise<void>> {
  const { client } = cluster;
  await ensure(cluster, [clusterVersions, clusterClaims].map(crdOf), () => true);
  const object =
    (await client.get(clusterVersions, { name: clusterVersionName })) ??
    (await client.create(
      clusterVersions,
      {
        ...typeMeta(clusterVersions),
        metadata: { name: clusterVersionName, labels: simulatedLabel },
        spec: { clusterID: randomUUID(), channel: `stable-${semver.major(version)}.${semver.minor(version)}` },
      },
      asSimulator,
    ));
  const versions = new VersionSimulator(cluster, version, stepInterval);
  await versions.step(object);
  await versions.start();
  return () => versions.stop();
}
