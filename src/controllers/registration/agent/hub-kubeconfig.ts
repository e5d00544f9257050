import { readFileSync } from "node:fs";
import { stringify } from "yaml";
import type { ClusterAccess } from "../../../kube/kubeconfig.ts";

/** A hub's address and CA. A change to any field means another hub. */
export interface HubEndpoint {
  readonly name: string;
  readonly server: string;
  /** In base64. */
  readonly caData: string | undefined;
  readonly proxyUrl: string | undefined;
  readonly tlsServerName: string | undefined;
}

/** Leaves out `insecure-skip-tls-verify`: an agent applies works only from a hub that it has verified. */
export function endpointOf({ cluster }: ClusterAccess): HubEndpoint {
  const { name, server, caData, caFile, proxyUrl, tlsServerName } = cluster;
  return {
    name,
    server,
    caData: caData || (caFile ? readFileSync(caFile, "base64") : undefined),
    proxyUrl: proxyUrl || undefined,
    tlsServerName: tlsServerName || undefined,
  };
}

/** By default its user is the certificate that lies beside it in a mounted Secret. */
export function hubKubeconfig(
  { name, server, caData, proxyUrl, tlsServerName }: HubEndpoint,
  user: object = { "client-certificate": "tls.crt", "client-key": "tls.key" },
): string {
  const cluster = {
    server,
    "certificate-authority-data": caData,
    "proxy-url": proxyUrl,
    "tls-server-name": tlsServerName,
  };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    contexts: [{ name: "default-context", context: { cluster: name, user: "default-auth" } }],
    "current-context": "default-context",
    users: [{ name: "default-auth", user }],
  };
  return stringify(config, { lineWidth: 0, compat: "yaml-1.1" });
}
