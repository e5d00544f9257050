import { install } from "../../src/cli/install/manifests.ts";
import { Cluster } from "../../src/kube/cluster.ts";
import { loadClusterAccess } from "../../src/kube/kubeconfig.ts";
import { createLogger } from "../../src/kube/log.ts";
import { startControlPlane } from "../../src/sandbox/control-plane.ts";
import { kubectlFor } from "../../src/sandbox/kubectl.ts";
import { scratchFolder } from "../../src/sandbox/process.ts";
import { ensureTools } from "../../src/sandbox/tools.ts";
import { simulateWorkloads } from "../../src/sandbox/workload-simulator.ts";

export const findTools = () =>
  ensureTools((title, work) => {
    console.error(`${title}...`);
    return work();
  });

export const connect = (kubeconfig, log = createLogger("silent")) =>
  new Cluster(loadClusterAccess({ kubeconfig }), log);

/** A control plane of its own. `crds` are files to apply before `fleetsync install`, which `bare` leaves out. */
export async function startPlane({ crds = [], bare = false, name = "test", apiServerFlags } = {}) {
  const tools = await findTools();
  const scratch = scratchFolder();
  const { kubeconfig, stop, ...controls } = await startControlPlane(tools, scratch.path, name, apiServerFlags);
  const cluster = connect(kubeconfig);
  if (crds.length > 0) {
    const files = crds.flatMap((file) => ["-f", file]);
    await kubectlFor(tools.kubectl, kubeconfig)(["create", ...files]);
    await kubectlFor(tools.kubectl, kubeconfig)(["wait", "--for=condition=Established", ...files]);
  }
  if (!bare) await install(cluster);
  const stopSimulating = simulateWorkloads(cluster);
  return {
    ...controls,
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
