import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { nodes } from "../api/builtin.ts";
import { typeMeta } from "../api/object.ts";
import { Cluster } from "../kube/cluster.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";
import { Cleanups } from "./cleanups.ts";
import { type ControlPlane, startControlPlane } from "./control-plane.ts";
import { runOwnWorkloads } from "./runner/runner.ts";
import type { Tools } from "./tools.ts";
import { simulateWorkloads } from "./workload-simulator.ts";

/** A cluster of the sandbox other than the hub. */
export interface SandboxCluster {
  readonly name: string;
  readonly folder: string;
  readonly kubeconfig: string;
}

export interface RunningCluster extends SandboxCluster, Pick<ControlPlane, "snapshot" | "restore"> {
  /** The connection that its simulators use. */
  readonly simulated: Cluster;
  /** Stops or starts its API server and the pods that it runs. Its data stays. */
  setRunning(isRunning: boolean): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a control plane with simulated workloads. A `managed` one also gets a node, and looks like OpenShift. */
export async function startCluster(
  tools: Tools,
  folder: string,
  name: string,
  managed?: { version?: string },
): Promise<RunningCluster> {
  const { kubeconfig, snapshot, restore, stop, stopApiServer, restartApiServer } = await startControlPlane(
    tools,
    folder,
    name,
  );
  const simulated = new Cluster(
    loadClusterAccess({ kubeconfig }),
    createLogger("warn", join(folder, "simulators.log")),
  );
  const runPods = (): (() => Promise<void>) => runOwnWorkloads(simulated, join(folder, "pods"));
  let stopPods: (() => Promise<void>) | undefined = runPods();
  const setRunning = async (isRunning: boolean): Promise<void> => {
    if (isRunning === (stopPods !== undefined)) return;
    await stopPods?.();
    await (isRunning ? restartApiServer() : stopApiServer());
    stopPods = isRunning ? runPods() : undefined;
  };
  const cleanups = new Cleanups();
  cleanups.add(
    stop,
    () => simulated.close(),
    simulateWorkloads(simulated),
    async () => stopPods?.(),
  );
  try {
    if (managed) {
      await simulateNode(simulated);
      cleanups.add(await (await import("./openshift/index.ts")).simulateOpenShift(simulated, managed));
    }
    return { name, folder, kubeconfig, simulated, snapshot, restore, setRunning, stop: cleanups.run };
  } catch (error) {
    await cleanups.run();
    throw error;
  }
}

/** Gives the cluster a capacity to report. No kubelet stands behind it. */
async function simulateNode({ client }: Cluster): Promise<void> {
  const amounts = { cpu: "4", memory: "16Gi", pods: "110" };
  const status = { capacity: amounts, allocatable: amounts };
  await client.create(nodes, { ...typeMeta(nodes), metadata: { name: "simulated" }, status });
}

/** Writes one kubeconfig with the contexts of all. The first file's is current. */
export function mergeKubeconfigs(files: readonly string[], folder: string): string {
  const configs = files.map((file) => parse(readFileSync(file, "utf8")));
  const lists = ["contexts", "clusters", "users"].map((list) => [list, configs.flatMap((config) => config[list])]);
  const path = join(folder, "fleet-kubeconfig");
  writeFileSync(path, stringify({ ...configs[0], ...Object.fromEntries(lists) }), { mode: 0o600 });
  return path;
}
