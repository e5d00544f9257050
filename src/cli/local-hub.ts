import { join } from "node:path";
import { Cluster } from "../kube/cluster.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";
import { type Sandbox, startSandbox } from "../sandbox/sandbox.ts";
import type { Progress } from "../sandbox/tools.ts";
import { startHub } from "./hub.ts";
import { install } from "./installation.ts";

export interface LocalHub extends Sandbox {
  readonly logFile: string;
}

/** A sandbox in which fleetsync is installed and running. */
export async function startLocalHub(progress: Progress): Promise<LocalHub> {
  const sandbox = await startSandbox(progress);
  const logFile = join(sandbox.folder, "fleetsync.log");
  const cluster = new Cluster(loadClusterAccess(sandbox), createLogger("info", logFile));
  const stopSandbox = async (): Promise<void> => {
    await cluster.close();
    await sandbox.stop();
  };
  try {
    const hub = await progress("Installing and starting fleetsync", async () => {
      await install(cluster);
      return startHub(cluster, { cacheDir: join(sandbox.folder, "cache"), localRoot: [sandbox.git.root] });
    });
    return { ...sandbox, logFile, stop: () => hub.stop().then(stopSandbox) };
  } catch (error) {
    await stopSandbox();
    throw error;
  }
}
