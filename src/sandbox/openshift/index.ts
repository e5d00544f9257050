import { randomUUID } from "node:crypto";
import semver from "semver";
import { typeMeta } from "../../api/object.ts";
import { clusterVersionName, clusterVersions } from "../../api/upgrade/cluster-version.ts";
import { machineConfigPools } from "../../api/upgrade/machine-config-pool.ts";
import { clusterServiceVersions, installPlans, operatorSubscriptions } from "../../api/upgrade/olm.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { asSimulator } from "../field-manager.ts";
import { installStandIns } from "../stand-in-kinds.ts";
import { installOperator, OlmSimulator } from "./olm-simulator.ts";
import { PoolSimulator } from "./pool-simulator.ts";
import { firstVersion } from "./releases.ts";
import { simulatedLabel } from "./simulation.ts";
import { VersionSimulator } from "./version-simulator.ts";

export interface OpenShiftOptions {
  /** The version that the cluster starts at. */
  readonly version?: string;
  /** Milliseconds between two steps of an update. */
  readonly stepInterval?: number;
  /** Installed operators, as `namespace/name`. Each is two upgrades behind, and needs approval for them. */
  readonly operators?: readonly string[];
}

const sampleOperators = [
  "openshift-local-storage/local-storage-operator",
  "openshift-operators/gitops-operator",
  "openshift-operators/pipelines-operator",
];

/** Makes a cluster look like OpenShift to an upgrade. CRDs that it already has are kept. Returns a way to stop. */
export async function simulateOpenShift(
  cluster: Cluster,
  { version = firstVersion, stepInterval = 1000, operators = sampleOperators }: OpenShiftOptions = {},
): Promise<() => Promise<void>> {
  const { client } = cluster;
  const kinds = [clusterVersions, machineConfigPools, operatorSubscriptions, installPlans, clusterServiceVersions];
  await installStandIns(cluster, kinds);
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
  await Promise.all(operators.map((key) => installOperator(client, key)));
  const simulators = [versions, new PoolSimulator(cluster, stepInterval), new OlmSimulator(cluster, stepInterval)];
  await Promise.all(simulators.map((simulator) => simulator.start()));
  return async () => {
    await Promise.all(simulators.map((simulator) => simulator.stop()));
  };
}
