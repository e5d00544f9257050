import type { Agent, AgentOptions } from "node:http";
import { BlockList, isIP } from "node:net";
import { urlToHttpOptions } from "node:url";
import { getProxyForUrl } from "proxy-from-env";
import { Problem } from "../api/problem.ts";
import type { ClusterAccess } from "./kubeconfig.ts";

/** Makes an agent whose sockets go through one proxy. */
export type Tunnel = (options: AgentOptions) => Agent;

/** What `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` say for a URL. */
export function proxyInEnvironment(url: URL): string | undefined {
  const text = getProxyForUrl(url.origin);
  const exempt = process.env.no_proxy || process.env.NO_PROXY || "";
  if (!text || isInSubnets(url, exempt.split(/[\s,]+/))) return undefined;
  // Given a proxy with no scheme, the library assumes the target's. Git and Go assume plain HTTP.
  const isBare = Object.values(process.env).every((value) => value !== text);
  return isBare ? text.replace(/^https:/, "http:") : text;
}

/** The proxy that kubectl would use. A pod's own API server gets none, for its `HTTPS_PROXY` is meant for Git. */
export function proxyOf({ cluster, isPod }: ClusterAccess): string | undefined {
  const server = new URL(cluster.server);
  const isLoopback = server.hostname === "localhost" || isInSubnets(server, ["127.0.0.0/8", "::1/128"]);
  return cluster.proxyUrl || (isPod || isLoopback ? undefined : proxyInEnvironment(server));
}

/** The libraries are loaded only here, since most API servers are reached directly. */
export async function tunnelThrough(proxy: string): Promise<Tunnel> {
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) {
    const { HttpsProxyAgent } = await import("https-proxy-agent");
    return (options) => new HttpsProxyAgent(proxy, options);
  }
  if (/^socks5h?:/i.test(proxy) && URL.canParse(proxy)) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // kubectl leaves names to the proxy, which may be alone in knowing them.
    return (options) => new SocksProxyAgent(proxy.replace(/^socks5:/i, "socks5h:"), options);
  }
  const message = "the kubeconfig's proxy-url, or HTTPS_PROXY, must be an http://, https:// or socks5:// URL";
  throw new Problem("InvalidKubeconfig", message);
}

/** Entries that are not in CIDR notation are passed over. */
function isInSubnets(url: URL, entries: readonly string[]): boolean {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const subnets = new BlockList();
  for (const entry of entries) {
    const [, address = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    const isSubnet = isIP(address) && Number(bits) <= (isIP(address) === 6 ? 128 : 32);
    if (isSubnet) subnets.addSubnet(address, Number(bits), familyOf(address));
  }
  const host = urlToHttpOptions(url).hostname ?? "";
  return subnets.check(host, familyOf(host));
}
