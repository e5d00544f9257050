import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Cluster } from "../kube/cluster.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";
import { startControlPlane } from "./control-plane.ts";
import { type GitServer, startGitServer } from "./git-server.ts";
import { scratchFolder } from "./process.ts";
import { fixturePath, Repository } from "./repository.ts";
import { ensureTools, type Progress, type Tools } from "./tools.ts";
import { simulateWorkloads } from "./workload-simulator.ts";

export interface Sandbox {
  readonly folder: string;
  readonly tools: Tools;
  readonly kubeconfig: string;
  readonly git: GitServer;
  readonly repositories: ReadonlyMap<string, Repository>;
  stop(): Promise<void>;
}

/** A control plane with simulated workloads, and a Git server that holds the sample repositories. */
export async function startSandbox(progress: Progress): Promise<Sandbox> {
  const tools = await ensureTools(progress);
  const scratch = scratchFolder();
  const folder = scratch.path;
  const cleanups = [scratch.remove];
  const stop = async (): Promise<void> => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };

  try {
    const git = await startGitServer(join(folder, "repos"));
    cleanups.push(git.stop);
    const repositories = new Map<string, Repository>();
    for (const name of readdirSync(fixturePath(""))) {
      repositories.set(name, await Repository.create(join(git.root, name), { from: fixturePath(name) }));
    }

    const title = "Starting etcd, kube-apiserver and kube-controller-manager";
    const controlPlane = await progress(title, () => startControlPlane(tools, folder));
    cleanups.push(controlPlane.stop);
    const simulated = new Cluster(
      loadClusterAccess(controlPlane),
      createLogger("warn", join(folder, "simulators.log")),
    );
    cleanups.push(() => simulated.close(), simulateWorkloads(simulated));
    return { folder, tools, kubeconfig: controlPlane.kubeconfig, git, repositories, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
