import { readFileSync } from "node:fs";
import { secrets } from "../../api/builtin.ts";
import { valueAt } from "../../api/field-path.ts";
import { type KubeObject, type OwnerReference, type ResourceOf, typeMeta } from "../../api/object.ts";
import { kubeconfigSecretName } from "../../api/resource-set/keys.ts";
import { clusterSecretType, topologyLabels } from "../../api/topology/keys.ts";
import { referenceAt, refPaths } from "../../controllers/topology/decision/references.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ControlLoop } from "../../kube/control-loop.ts";
import { updateStatus } from "../../kube/status.ts";
import type { SandboxCluster } from "../cluster.ts";
import { manager } from "../field-manager.ts";
import { clusters, controlPlanes, machineDeployments, machinePools } from "./kinds.ts";

type Status = Record<string, unknown>;

const phase = "Simulated";

/**
 * Simulates the controllers of Cluster API and its providers, apart from the topology and resource set controllers.
 * A Cluster that is named after one of `members` gets that API server's kubeconfig. Returns a way to stop.
 */
export async function simulateClusterApi(
  cluster: Cluster,
  members: readonly SandboxCluster[] = [],
): Promise<() => Promise<void>> {
  const simulate = (
    resource: ResourceOf<KubeObject>,
    statusOf: (object: KubeObject) => Promise<Status | undefined>,
  ): ControlLoop => {
    const loop = new ControlLoop(cluster, `simulated-${resource.plural}`, async (key) => {
      const object = cache.get(key);
      const fields = object && !object.metadata.deletionTimestamp && (await statusOf(object));
      if (fields) await updateStatus(cluster, { resource, cache }, object, { fields });
      return undefined;
    });
    const cache = loop.watchPrimary(resource);
    return loop;
  };
  const loops = [
    simulate(clusters, (object) => provision(cluster, object, members)),
    simulate(controlPlanes, async (object) => ({
      ...replicated(object),
      version: valueAt(object, ["spec", "version"]),
    })),
    ...[machineDeployments, machinePools].map((resource) => simulate(resource, async (object) => replicated(object))),
  ];
  await Promise.all(loops.map((loop) => loop.start()));
  return async () => {
    await Promise.all(loops.map((loop) => loop.stop()));
  };
}

function replicated(object: KubeObject): Status {
  const replicas = valueAt(object, ["spec", "replicas"]) ?? 1;
  return { phase, observedGeneration: object.metadata.generation, replicas, readyReplicas: replicas };
}

/** Takes ownership of the infrastructure and the control plane, as Cluster API's cluster controller does. */
async function provision(
  { client, discovery }: Cluster,
  object: KubeObject,
  members: readonly SandboxCluster[],
): Promise<Status | undefined> {
  const { name, namespace, uid = "" } = object.metadata;
  const owner: OwnerReference = { ...typeMeta(clusters), name, uid };
  if (valueAt(object, ["status", "phase"])) return undefined;
  for (const path of [refPaths.infrastructure, refPaths.controlPlane]) {
    const ref = referenceAt(object, path);
    const resource = ref && (await discovery.findAnyVersion(ref.group, ref.kind, ref.version));
    const part = resource && (await client.get<KubeObject>(resource, ref));
    if (!part) return undefined;
    const { resourceVersion, ownerReferences: owners = [] } = part.metadata;
    const ownerReferences = [...owners.filter((each) => each.uid !== uid), { ...owner, controller: true }];
    await client.patch(resource, ref, { metadata: { resourceVersion, ownerReferences } }, { manager });
  }

  const member = members.find((each) => each.name === name);
  if (member) {
    const metadata = {
      name: kubeconfigSecretName(name),
      namespace,
      labels: { [topologyLabels.clusterName]: name },
      ownerReferences: [owner],
    };
    const data = { value: readFileSync(member.kubeconfig).toString("base64") };
    await client.apply(secrets, { ...typeMeta(secrets), metadata, type: clusterSecretType, data }, { manager });
  }
  return { phase, infrastructureReady: true, controlPlaneReady: true };
}
