import { systemNamespace } from "../api/keys.ts";
import { Problem } from "../api/problem.ts";
import { bootstrapAccount } from "../api/registration/keys.ts";
import { endpointOf, type HubEndpoint, hubKubeconfig } from "../controllers/registration/agent/hub-kubeconfig.ts";
import { requestToken } from "../kube/account-token.ts";
import type { Cluster } from "../kube/cluster.ts";
import { ignoreNotFound } from "../kube/errors.ts";
import type { ClusterAccess } from "../kube/kubeconfig.ts";

/** The hub's API server as agents reach it: at `address` if that is given, and otherwise as in our kubeconfig. */
export function endpointForAgents(access: ClusterAccess, address?: string): HubEndpoint {
  const own = endpointOf(access);
  const server = address ?? own.server;
  if (!server.startsWith("https:") || (access.cluster.skipTLSVerify && !own.caData)) {
    throw new Problem(
      "InvalidKubeconfig",
      "agents must verify the hub; use a kubeconfig with its https address and certificate authority",
    );
  }
  // Agents take a renamed entry for another hub, so the name must not depend on whose kubeconfig this is.
  const tlsServerName = address ? undefined : own.tlsServerName;
  return { name: "hub", server, caData: own.caData, proxyUrl: undefined, tlsServerName };
}

/** A kubeconfig with a short-lived token, with which an agent can ask to join. */
export async function bootstrapKubeconfig(
  hub: Cluster,
  endpoint: HubEndpoint,
  lifetime = 3_600_000,
): Promise<{ text: string; expires: string }> {
  const account = { namespace: systemNamespace, name: bootstrapAccount };
  const answer = await requestToken(hub.client, account, lifetime).catch(ignoreNotFound);
  if (!answer)
    throw new Problem(
      "NotInstalled",
      `the hub lacks the ServiceAccount ${systemNamespace}/${bootstrapAccount}; run: fleetsync install`,
    );
  return { text: hubKubeconfig(endpoint, { token: answer.token }), expires: answer.expirationTimestamp };
}
