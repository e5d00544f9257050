import { readdirSync } from "node:fs";
import { join } from "node:path";
import { simulateAnsible } from "./ansible.ts";
import { Cleanups } from "./cleanups.ts";
import { mergeKubeconfigs, type SandboxCluster, startCluster } from "./cluster.ts";
import { type GitServer, startGitServer } from "./git-server.ts";
import { loopback } from "./network.ts";
import { scratchFolder } from "./process.ts";
import { LocalCloud } from "./provisioning/cloud.ts";
import { simulateProvisioning } from "./provisioning/index.ts";
import { fixturePath, Repository } from "./repository.ts";
import { Snapshots } from "./snapshots.ts";
import { ensureTools, type ProgressReporter, type Tools } from "./tools.ts";

export interface Sandbox {
  readonly folder: string;
  readonly tools: Tools;
  /** It has a context for each cluster, and the hub's is current. */
  readonly kubeconfig: string;
  readonly members: readonly SandboxCluster[];
  readonly git: GitServer;
  readonly repositories: ReadonlyMap<string, Repository>;
  /** Of the hub's etcd. */
  readonly snapshots: Snapshots;
  /** Simulates Hive, HyperShift and the Ansible operator on the hub. */
  simulateOperators(): Promise<void>;
  stop(): Promise<void>;
}

/** A control plane and `clusters` more, with simulated workloads, and a Git server that holds the sample repositories. */
export async function startSandbox(progress: ProgressReporter, clusters = 0): Promise<Sandbox> {
  const tools = await ensureTools(progress);
  // Otherwise a proxy from the environment would be asked for the sandbox's own Git server.
  const bypass = process.env.no_proxy ? "no_proxy" : "NO_PROXY";
  process.env[bypass] = [process.env[bypass], loopback].filter(Boolean).join(",");
  const scratch = scratchFolder();
  const folder = scratch.path;
  const cleanups = new Cleanups();
  cleanups.add(scratch.remove);

  try {
    const git = await startGitServer(join(folder, "repos"));
    cleanups.add(git.stop);
    const repositories = new Map<string, Repository>();
    for (const name of readdirSync(fixturePath(""))) {
      repositories.set(name, await Repository.create(join(git.root, name), { from: fixturePath(name) }));
    }

    const title = "Starting etcd, kube-apiserver and kube-controller-manager";
    const hub = await progress(title, () => startCluster(tools, folder, clusters > 0 ? "hub" : "sandbox"));
    cleanups.add(hub.stop);
    const members: SandboxCluster[] = [];
    // One at a time: an API server takes every core it can get while it starts.
    for (const name of Array.from({ length: clusters }, (_, index) => `cluster${index + 1}`)) {
      const member = await progress(`Starting ${name}`, () => startCluster(tools, join(folder, name), name, {}));
      cleanups.add(member.stop);
      members.push(member);
    }
    const simulateOperators = async (): Promise<void> => {
      const cloud = new LocalCloud(tools, join(folder, "provisioned"));
      cleanups.add(
        ...(await Promise.all([simulateAnsible(hub.simulated), simulateProvisioning(hub.simulated, cloud)])),
      );
    };
    const files = [hub, ...members].map(({ kubeconfig }) => kubeconfig);
    const kubeconfig = clusters > 0 ? mergeKubeconfigs(files, folder) : hub.kubeconfig;
    const snapshots = new Snapshots(hub);
    return { folder, tools, kubeconfig, members, git, repositories, snapshots, simulateOperators, stop: cleanups.run };
  } catch (error) {
    await cleanups.run();
    throw error;
  }
}
