import { isAbsolute } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { fileURLToPath } from "node:url";
import { Problem } from "../api/problem.ts";

export interface SshAddress {
  readonly type: "ssh";
  readonly user: string;
  readonly host: string;
  readonly port: number;
  /** As the server is given it: from the user's home unless it starts with a slash. */
  readonly path: string;
}

export type RemoteAddress = { readonly type: "http"; readonly url: URL } | SshAddress;
export type Address = RemoteAddress | { readonly type: "local"; readonly path: string };

export function parseAddress(pathname: string): Address {
  const address = addressIn(pathname);
  if (address) return address;
  throw new Problem(
    "InvalidChannel",
    "spec.pathname must be an http(s):// or ssh:// URL, user@host:path, or an absolute path under --local-root",
  );
}

/** Undefined for text that is no address. */
export function addressIn(pathname: string): Address | undefined {
  const text = pathname.trim();
  if (isAbsolute(text)) return { type: "local", path: text };
  if (!text.includes("://")) {
    const [, user = "git", host, path] = /^(?:([^@:/\s]+)@)?(\[[\da-f:]+\]|\w[\w.-]*):([^:@].*)$/i.exec(text) ?? [];
    return host && path && !/^(file|https?|ssh)$/.test(host) ? sshAddress(user, host, 22, path) : undefined;
  }
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return { type: "http", url };
  if (url?.protocol === "file:" && !url.host && !/%2f/i.test(text)) return { type: "local", path: fileURLToPath(url) };
  if (!url || !/^(git\+)?ssh:$/.test(url.protocol) || !url.hostname || url.password) return undefined;
  const path = percentDecode(url.pathname).replace(/^\/~/, "~");
  return sshAddress(percentDecode(url.username) || "git", url.hostname, Number(url.port || 22), path);
}

function sshAddress(user: string, host: string, port: number, path: string): SshAddress | undefined {
  // The server would take a path that starts with a dash for an option.
  if (!path || /^-|\p{Cc}/u.test(path)) return undefined;
  return { type: "ssh", user, host: host.toLowerCase().replace(/^\[|\]$/g, ""), port, path };
}

/** For messages and logs: without any password. */
export function describeAddress(address: Address): string {
  if (address.type === "local") return address.path;
  if (address.type === "http") return address.url.origin + address.url.pathname.replace(/\/+$/, "");
  const { user, host, port, path } = address;
  return port === 22 ? `${user}@${host}:${path}` : `ssh://${user}@${host}:${port}/${path.replace(/^\//, "")}`;
}

/** The server that credentials are meant for. */
export function originOf(address: Address): string | undefined {
  if (address.type === "local") return undefined;
  return address.type === "http" ? address.url.origin : `ssh://${address.user}@${address.host}:${address.port}`;
}

/** Where a repository is, whatever the protocol. The port is empty when it is the usual one. */
export function locationOf(address: Address): { host: string; port: string; path: string } {
  const path = (address.type === "http" ? percentDecode(address.url.pathname) : address.path)
    .split("/")
    .filter(Boolean)
    .join("/")
    .replace(/\/?\.git$/, "");
  if (address.type === "local") return { host: "", port: "", path };
  if (address.type === "http") return { host: address.url.hostname, port: address.url.port, path };
  return { host: address.host, port: address.port === 22 ? "" : String(address.port), path };
}

/** Equal for two spellings of one repository. */
export function repositoryOf(address: Address): string {
  const { host, port, path } = locationOf(address);
  return `${host}:${port}/${path}`;
}

export function hasCredentials(address: Address): boolean {
  return address.type === "http" && Boolean(address.url.username || address.url.password);
}
