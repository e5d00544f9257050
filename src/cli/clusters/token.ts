import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { bootstrapKubeconfig, endpointForAgents } from "../../runtime/bootstrap-kubeconfig.ts";
import { withCluster } from "../connect.ts";
import type { ClusterFlags } from "../options.ts";
import { warn } from "../terminal.ts";

export async function tokenCommand(flags: ClusterFlags & { ttl?: number; server?: string }): Promise<void> {
  const endpoint = endpointForAgents(loadClusterAccess(flags), flags.server);
  await withCluster(flags, async (hub) => {
    const { text, expires } = await bootstrapKubeconfig(hub, endpoint, flags.ttl);
    process.stdout.write(text);
    warn(`Until ${expires}, this lets anyone ask to join ${endpoint.server}. Keep it secret.`);
  });
}
