import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { kubectlFor } from "../../../src/sandbox/kubectl.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, crd, yaml } from "../../support/manifests.ts";

export const addons = "addons.cluster.x-k8s.io";

/** Shaped like a network plugin's bundle, and out of order on purpose. `name` is its namespace. */
export function cniBundle(name) {
  const labels = { app: "cni" };
  const pod = {
    metadata: { labels },
    spec: { serviceAccountName: "cni", containers: [{ name: "cni", image: "example/cni:1" }] },
  };
  const metadata = { name: "cni", namespace: name };
  return yaml(
    { apiVersion: `${name}.example.com/v1`, kind: "Pool", metadata, spec: { cidr: "192.168.0.0/16" } },
    { apiVersion: "apps/v1", kind: "DaemonSet", metadata, spec: { selector: { matchLabels: labels }, template: pod } },
    configMap("cni", { mtu: "1440" }, { namespace: name }),
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    crd(`${name}.example.com`, "Pool"),
    { apiVersion: "v1", kind: "Namespace", metadata: { name } },
  );
}

/** A namespace on the hub, whose Cluster `web` is the control plane `workload`. */
export async function namespaceWithCluster(world, workload, version) {
  const namespace = await world.namespace();
  const apply = (...objects) => world.apply(objects, "-n", namespace, "--validate=strict");
  const get = (kind, name) => world.get(`${addons}/${version} ${kind}`, name, namespace);
  const remote = (...args) => kubectlFor(workload.tools.kubectl, workload.kubeconfig)(args);
  return {
    namespace,
    apply,
    remote,
    kubectl: (...args) => world.kubectl("-n", namespace, ...args),
    delivered: async (kind, name) => JSON.parse(await remote("get", kind, name, "-n", namespace, "-o", "json")),
    binding: (name = "web") => get("ClusterResourceSetBinding", name),
    cluster: (name = "web", labels = { cni: "yes" }) => ({
      apiVersion: `cluster.x-k8s.io/${version}`,
      kind: "Cluster",
      metadata: { name, labels },
      spec: {},
    }),
    kubeconfig: (value = readFileSync(workload.kubeconfig, "utf8")) => ({
      apiVersion: "v1",
      kind: "Secret",
      type: "cluster.x-k8s.io/secret",
      metadata: { name: "web-kubeconfig" },
      stringData: { value },
    }),
    set: (name, sources, spec = {}) => ({
      apiVersion: `${addons}/${version}`,
      kind: "ClusterResourceSet",
      metadata: { name },
      spec: {
        clusterSelector: { matchLabels: { cni: "yes" } },
        resources: sources.map(({ kind, metadata }) => ({ kind, name: metadata.name })),
        ...spec,
      },
    }),
    condition: (name, reason, text = "") =>
      eventually(async () => {
        const [condition] = (await get("ClusterResourceSet", name)).status.conditions;
        expect(condition).toMatchObject({ type: "ResourcesApplied", reason, message: expect.stringContaining(text) });
        return condition;
      }),
  };
}
