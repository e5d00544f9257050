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
  // The library takes each entry for one host's name. Git and Go take it for a domain or a subnet too.
  const exempt = variable("no_proxy").split(/[\s,]+/);
  if (!text || isInSubnets(url, exempt) || isInDomains(url, exempt)) return undefined;
  // Given a proxy with no scheme, the library assumes the target's. Git and Go assume plain HTTP.
  const isBare = Object.values(process.env).every((value) => value !== text);
  return isBare ? text.replace(/^https:/, "http:") : text;
}

/** The proxy that kubectl would use. A pod's own API server gets none, for its `HTTPS_PROXY` is meant for Git. */
export function proxyOf({ cluster, isPod }: ClusterAccess): string | undefined {
  const server = new URL(cluster.server);
  const isLoopback = server.hostname === "localhost" || isInSubnets(server, ["127.0.0.0/8", "::1/128"]);
  // The library would fall back on ALL_PROXY, which kubectl does not read.
  const isSet = variable(server.protocol.replace(":", "_proxy")) !== "";
  return cluster.proxyUrl || (isSet && !isPod && !isLoopback ? proxyInEnvironment(server) : undefined);
}

/**
 * The libraries are loaded only here, since most API servers are reached directly. `signal` ends the tunnels that an
 * HTTP proxy has not yet opened, of which the agent knows nothing. The SOCKS library gives up by itself after 30 s.
 */
export async function tunnelThrough(proxy: string, signal: AbortSignal): Promise<Tunnel> {
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) {
    const { HttpsProxyAgent } = await import("https-proxy-agent");
    return (options) => new HttpsProxyAgent(proxy, { ...options, signal });
  }
  if (/^socks5h?:/i.test(proxy) && URL.canParse(proxy)) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // kubectl leaves names to the proxy, which may be alone in knowing them.
    return (options) => new SocksProxyAgent(proxy.replace(/^socks5:/i, "socks5h:"), options);
  }
  const message = "the kubeconfig's proxy-url, or HTTPS_PROXY, must be an http://, https:// or socks5:// URL";
  throw new Problem("InvalidKubeconfig", message);
}

function variable(name: string): string {
  return process.env[name] || process.env[name.toUpperCase()] || "";
}

function isInDomains({ hostname, port, protocol }: URL, entries: readonly string[]): boolean {
  const names = [hostname, `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
  return !isIP(hostname) && entries.some((entry) => names.some((name) => name.endsWith(`.${entry.toLowerCase()}`)));
}

/** Entries that are neither an address nor in CIDR notation are passed over. */
function isInSubnets(url: URL, entries: readonly string[]): boolean {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const subnets = new BlockList();
  for (const entry of entries) {
    const [, address = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    const isSubnet = isIP(address) && Number(bits) <= (isIP(address) === 6 ? 128 : 32);
    if (isSubnet) subnets.addSubnet(address, Number(bits), familyOf(address));
    else if (isIP(entry)) subnets.addAddress(entry, familyOf(entry));
  }
  const host = urlToHttpOptions(url).hostname ?? "";
  return subnets.check(host, familyOf(host));
}
