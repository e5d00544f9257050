import { Problem } from "../../api/problem.ts";
import { endpointOf } from "../../controllers/registration/agent/hub-kubeconfig.ts";
import { loadClusterAccess } from "../../kube/kubeconfig.ts";
import { withCluster } from "../connect.ts";
import { bootstrapKubeconfig } from "../enrolment.ts";
import type { ClusterFlags } from "../options.ts";
import { warn } from "../terminal.ts";

export async function tokenCommand(flags: ClusterFlags & { ttl?: number; server?: string }): Promise<void> {
  const access = loadClusterAccess(flags);
  const own = endpointOf(access);
  const server = flags.server ?? own.server;
  if (!server.startsWith("https:") || (access.cluster.skipTLSVerify && !own.caData)) {
    throw new Problem(
      "InvalidKubeconfig",
      "agents must verify the hub; use a kubeconfig with its https address and certificate authority",
    );
  }
  // Agents take a renamed entry for another hub, so the name must not depend on whose kubeconfig this is.
  const endpoint = {
    name: "hub",
    server,
    caData: own.caData,
    proxyUrl: undefined,
    tlsServerName: flags.server ? undefined : own.tlsServerName,
  };
  await withCluster(flags, async (hub) => {
    const { text, expires } = await bootstrapKubeconfig(hub, endpoint, flags.ttl);
    process.stdout.write(text);
    warn(`Until ${expires}, this lets anyone ask to join ${server}. Keep it secret.`);
  });
}
