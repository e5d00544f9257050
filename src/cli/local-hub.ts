import { join } from "node:path";
import { count } from "../api/text.ts";
import { Cluster } from "../kube/cluster.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";
import { Cleanups } from "../sandbox/cleanups.ts";
import { standInForClusterApi } from "../sandbox/cluster-api/index.ts";
import { sandboxImage } from "../sandbox/runner/workloads.ts";
import { type Sandbox, startSandbox } from "../sandbox/sandbox.ts";
import type { Progress } from "../sandbox/tools.ts";
import { startHub } from "./hub.ts";
import { install } from "./installation.ts";
import { joinMembers } from "./local-fleet.ts";

export interface LocalHub extends Sandbox {
  readonly logFile: string;
}

/** A sandbox in which fleetsync is installed and running, and which `clusters` more have joined. */
export async function startLocalHub(progress: Progress, clusters = 0): Promise<LocalHub> {
  const sandbox = await startSandbox(progress, clusters);
  const logFile = join(sandbox.folder, "fleetsync.log");
  const cluster = new Cluster(loadClusterAccess(sandbox), createLogger("info", logFile));
  const cleanups = new Cleanups();
  cleanups.add(sandbox.stop, () => cluster.close());
  try {
    const hub = await progress("Installing and starting fleetsync", async () => {
      await Promise.all([install(cluster), sandbox.simulateOperators()]);
      return startHub(cluster, {
        controllers: ["*", "topology"],
        cacheDir: join(sandbox.folder, "cache"),
        localRoot: [sandbox.git.root],
        curatorImage: sandboxImage,
      });
    });
    cleanups.add(() => hub.stop(), standInForClusterApi(cluster, sandbox.members));
    if (clusters > 0)
      await progress(`Joining ${count(clusters, "cluster")}`, () => joinMembers(sandbox, cluster, cleanups));
    return { ...sandbox, logFile, stop: cleanups.run };
  } catch (error) {
    await cleanups.run();
    throw error;
  }
}
