import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { clusterCondition, managedClusters } from "../../api/registration/managed-cluster.ts";
import { count } from "../../api/text.ts";
import { endpointOf } from "../../controllers/registration/agent/hub-kubeconfig.ts";
import { Cluster } from "../../kube/cluster.ts";
import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { createLogger } from "../../kube/log.ts";
import { startAgent } from "../../runtime/agent.ts";
import { bootstrapKubeconfig } from "../../runtime/bootstrap-kubeconfig.ts";
import { startHub } from "../../runtime/hub.ts";
import { Cleanups } from "../../sandbox/cleanups.ts";
import { standInForClusterApi } from "../../sandbox/cluster-api/index.ts";
import { sandboxImage } from "../../sandbox/runner/workloads.ts";
import { type Sandbox, startSandbox } from "../../sandbox/sandbox.ts";
import type { ProgressReporter } from "../../sandbox/tools.ts";
import { until } from "../../sandbox/until.ts";
import { acceptCluster, chooseRequest, findJoinRequests } from "../clusters/join-requests.ts";
import { install } from "../install/manifests.ts";

export interface LocalHub extends Sandbox {
  readonly logFile: string;
}

/** A sandbox in which fleetsync is installed and running, and which `clusters` more have joined. */
export async function startLocalHub(progress: ProgressReporter, clusters = 0): Promise<LocalHub> {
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
        standsBack: true,
      });
    });
    cleanups.add(() => hub.stop(), standInForClusterApi(cluster, sandbox.members));
    if (clusters > 0)
      await progress(`Joining ${count(clusters, "cluster")}`, () => joinClusters(sandbox, cluster, cleanups));
    return { ...sandbox, logFile, stop: cleanups.run };
  } catch (error) {
    await cleanups.run();
    throw error;
  }
}

/** Runs an agent for each of the sandbox's clusters, and takes each through the steps that an administrator would. */
async function joinClusters(sandbox: Sandbox, hub: Cluster, cleanups: Cleanups): Promise<void> {
  const bootstrapFile = join(sandbox.folder, "bootstrap-kubeconfig");
  const { text } = await bootstrapKubeconfig(hub, endpointOf(loadClusterAccess(sandbox)));
  writeFileSync(bootstrapFile, text, { mode: 0o600 });

  for (const member of sandbox.members) {
    const spoke = new Cluster(loadClusterAccess(member), createLogger("info", join(member.folder, "agent.log")));
    cleanups.add(() => spoke.close());
    const agent = await startAgent(spoke, {
      clusterName: member.name,
      bootstrapKubeconfig: bootstrapFile,
      featureGates: { AddonManagement: true },
    });
    cleanups.add(() => agent.stop());
    const joinRequests = await findJoinRequests(hub, member.name, 60_000);
    await acceptCluster(hub, joinRequests.cluster, chooseRequest(joinRequests));
  }
  await until("the clusters to become available", async () => {
    const clusters = await hub.client.list(managedClusters);
    return clusters.every(
      (cluster) => clusterCondition(cluster, "available")?.status === "True" && !cluster.spec?.taints?.length,
    );
  });
}
