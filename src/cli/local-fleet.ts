import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { clusterCondition, managedClusters } from "../api/registration/managed-cluster.ts";
import { endpointOf } from "../controllers/registration/agent/hub-kubeconfig.ts";
import { Cluster } from "../kube/cluster.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { createLogger } from "../kube/log.ts";
import type { Cleanups } from "../sandbox/cleanups.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { until } from "../sandbox/until.ts";
import { startAgent } from "./agent.ts";
import { admit, bootstrapKubeconfig, chooseRequest, findApplication } from "./enrolment.ts";

/** Runs an agent for each of the sandbox's clusters, and takes each through the steps that an administrator would. */
export async function joinMembers(sandbox: Sandbox, hub: Cluster, cleanups: Cleanups): Promise<void> {
  const invitation = join(sandbox.folder, "bootstrap-kubeconfig");
  const { text } = await bootstrapKubeconfig(hub, endpointOf(loadClusterAccess(sandbox)));
  writeFileSync(invitation, text, { mode: 0o600 });

  for (const member of sandbox.members) {
    const spoke = new Cluster(loadClusterAccess(member), createLogger("info", join(member.folder, "agent.log")));
    cleanups.add(() => spoke.close());
    const agent = await startAgent(spoke, {
      clusterName: member.name,
      bootstrapKubeconfig: invitation,
      featureGates: { AddonManagement: true },
    });
    cleanups.add(() => agent.stop());
    const application = await findApplication(hub, member.name, 60_000);
    await admit(hub, application.cluster, chooseRequest(application));
  }
  await until("the clusters to become available", async () => {
    const clusters = await hub.client.list(managedClusters);
    return clusters.every(
      (cluster) => clusterCondition(cluster, "available")?.status === "True" && !cluster.spec?.taints?.length,
    );
  });
}
