import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createLogger } from "../../src/kube/log.ts";
import { simulateAnsible } from "../../src/sandbox/ansible.ts";
import { Cleanups } from "../../src/sandbox/cleanups.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { LocalCloud } from "../../src/sandbox/provisioning/cloud.ts";
import { simulateProvisioning } from "../../src/sandbox/provisioning/index.ts";
import { runOwnWorkloads } from "../../src/sandbox/runner/runner.ts";
import { connect } from "./plane.ts";

export { fateAnnotation } from "../../src/sandbox/outcome.ts";
export { sandboxImage } from "../../src/sandbox/runner/workloads.ts";

/** Clusters of other names exist only in their objects' status, which spares a control plane for each. */
export function cloudOf(tools, folder, names) {
  const cloud = new LocalCloud(tools, join(folder, "provisioned"));
  const provide = cloud.provide.bind(cloud);
  cloud.provide = async (order) => (names.includes(order.name) ? provide(order) : undefined);
  return cloud;
}

/**
 * Hive, HyperShift, Ansible and the runner on a plane that no other file shares. Give the hub
 * `curatorImage: sandboxImage`, and the controllers "registration" and "import" for clusters to join.
 * Only the clusters named in `apiServers` get an API server and a kubeconfig Secret, and so can be imported.
 */
export async function startProvisioning({ kubeconfig, tools }, { apiServers = [] } = {}) {
  const scratch = scratchFolder();
  const cluster = connect(kubeconfig, createLogger(process.env.FLEETSYNC_TEST_LOG ?? "silent"));
  const cloud = cloudOf(tools, scratch.path, apiServers);
  const cleanups = new Cleanups();
  cleanups.add(scratch.remove, () => cluster.close(), runOwnWorkloads(cluster, join(scratch.path, "pods")));
  cleanups.add(...(await Promise.all([simulateAnsible(cluster), simulateProvisioning(cluster, cloud)])));
  return {
    folder: scratch.path,
    /** A provisioned cluster's `kubeconfig`, `folder` and `simulated.client`, for as long as it exists. */
    cluster: (name) => cloud.find(name),
    /** What the pods of a namespace have printed, on the hub or on the provisioned cluster `on`. */
    logs(namespace, { on } = {}) {
      const folder = join(on ? cloud.find(on).folder : scratch.path, "pods", namespace);
      const files = existsSync(folder) ? readdirSync(folder, { recursive: true }) : [];
      const logs = files.filter((file) => file.endsWith(".log")).sort();
      return logs.map((file) => `== ${file}\n${readFileSync(join(folder, file), "utf8")}`).join("");
    },
    stop: cleanups.run,
  };
}

/** These manifests also satisfy Hive's and HyperShift's own CRDs. */

export const releaseImage = (version) => `registry.example/ocp-release:${version}-multi`;

export const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

export const clusterDeployment = (name, { annotations, ...spec } = {}) => ({
  apiVersion: "hive.openshift.io/v1",
  kind: "ClusterDeployment",
  metadata: { name, namespace: name, annotations },
  spec: {
    clusterName: name,
    baseDomain: "example.com",
    platform: { aws: { region: "us-east-1" } },
    provisioning: { releaseImage: releaseImage("4.19.10") },
    ...spec,
  },
});

export const machinePool = (cluster, { annotations, ...spec } = {}) => ({
  apiVersion: "hive.openshift.io/v1",
  kind: "MachinePool",
  metadata: { name: `${cluster}-worker`, namespace: cluster, annotations },
  spec: {
    clusterDeploymentRef: { name: cluster },
    name: "worker",
    replicas: 3,
    platform: { aws: { type: "m5.xlarge", rootVolume: { size: 100, type: "gp3" } } },
    ...spec,
  },
});

export const hostedCluster = (name, { namespace = "clusters", annotations, ...spec } = {}) => ({
  apiVersion: "hypershift.openshift.io/v1beta1",
  kind: "HostedCluster",
  metadata: { name, namespace, annotations },
  spec: {
    release: { image: releaseImage("4.19.10") },
    platform: { type: "KubeVirt", kubevirt: {} },
    pullSecret: { name: `${name}-pull-secret` },
    services: ["APIServer", "OAuthServer", "Konnectivity", "Ignition"].map((service) => ({
      service,
      servicePublishingStrategy: { type: service === "APIServer" ? "LoadBalancer" : "Route" },
    })),
    ...spec,
  },
});

export const nodePool = (
  cluster,
  { name = `${cluster}-workers`, namespace = "clusters", annotations, ...spec } = {},
) => ({
  apiVersion: "hypershift.openshift.io/v1beta1",
  kind: "NodePool",
  metadata: { name, namespace, annotations },
  spec: {
    clusterName: cluster,
    replicas: 2,
    release: { image: releaseImage("4.19.10") },
    management: { upgradeType: "Replace" },
    platform: { type: "KubeVirt" },
    ...spec,
  },
});

/** `importFrom` is needed where the cluster's objects are in another namespace than its own, and come from no Subscription. */
export const managedCluster = (name, { importFrom, accepted = true } = {}) => ({
  apiVersion: "cluster.open-cluster-management.io/v1",
  kind: "ManagedCluster",
  metadata: { name, annotations: importFrom && { "fleetsync.io/import-from": importFrom } },
  spec: { hubAcceptsClient: accepted },
});
