import { install } from "../../src/cli/install/manifests.ts";
import { Cluster } from "../../src/kube/cluster.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { createLogger } from "../../src/kube/log.ts";
import { startControlPlane } from "../../src/sandbox/control-plane.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { ensureTools } from "../../src/sandbox/tools.ts";
import { simulateWorkloads } from "../../src/sandbox/workload-simulator.ts";
import { simulateKubelet } from "./kubelet.ts";

export const findTools = () =>
  ensureTools((title, work) => {
    console.error(`${title}...`);
    return work();
  });

export const connect = (kubeconfig, log = createLogger("silent")) =>
  new Cluster(loadClusterAccess({ kubeconfig }), log);

const workloadControllers = [
  "deployment",
  "replicaset",
  "statefulset",
  "daemonset",
  "job",
  "cronjob",
  "ttl-after-finished",
  "persistentvolume-binder",
];

/**
 * A control plane of its own. `crds` are files to apply before `fleetsync install`, which `bare` leaves out. With
 * `realWorkloads`, Kubernetes' own controllers make the Pods, and `kubelet` simulates the node that they run on.
 */
export async function startPlane({ crds = [], bare = false, name = "test", apiServerFlags, realWorkloads } = {}) {
  const tools = await findTools();
  const scratch = scratchFolder();
  const { kubeconfig, stop, ...controls } = await startControlPlane(
    tools,
    scratch.path,
    name,
    // A Service has no endpoints here, so with this flag the API server dials nothing for a webhook behind one.
    // Not copied otherwise: a test may add a flag, and then restart the API server.
    realWorkloads ? { "enable-aggregator-routing": true, ...apiServerFlags } : apiServerFlags,
    realWorkloads ? workloadControllers : [],
  );
  const cluster = connect(kubeconfig);
  if (crds.length > 0) {
    const files = crds.flatMap((file) => ["-f", file]);
    await kubectlFor(tools.kubectl, kubeconfig)(["create", ...files]);
    await kubectlFor(tools.kubectl, kubeconfig)(["wait", "--for=condition=Established", ...files]);
  }
  if (!bare) await install(cluster);
  const kubelet = realWorkloads ? await simulateKubelet(cluster) : undefined;
  const stopSimulating = kubelet?.stop ?? simulateWorkloads(cluster);
  return {
    ...controls,
    kubelet,
    kubeconfig,
    tools,
    async stop() {
      await stopSimulating();
      await cluster.close();
      await stop();
      await scratch.remove();
    },
  };
}

/** `type` is a kind, after its API version unless that is v1: "ConfigMap", "apps/v1 Deployment". */
export async function resourceOf({ discovery }, type) {
  const [kind, apiVersion = "v1"] = type.split(" ").reverse();
  const resource = await discovery.find(apiVersion, kind);
  if (!resource) throw new Error(`${type} is not served`);
  return resource;
}
