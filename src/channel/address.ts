import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { Problem } from "../api/problem.ts";

export type Address = { readonly type: "http"; readonly url: URL } | { readonly type: "local"; readonly path: string };

export function parseAddress(pathname: string): Address {
  const text = pathname.trim();
  if (isAbsolute(text)) return { type: "local", path: text };
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return { type: "http", url };
  if (url?.protocol === "file:" && !url.host) return { type: "local", path: fileURLToPath(url) };
  throw new Problem(
    "InvalidChannel",
    "spec.pathname must be an http(s):// URL, or an absolute path under --local-root",
  );
}

/** For messages and logs: without any user name or password. */
export function describeAddress(address: Address): string {
  return address.type === "local" ? address.path : address.url.origin + address.url.pathname;
}

/** Equal for two spellings of one repository. */
export function repositoryOf(address: Address): string {
  const place = address.type === "local" ? address.path : address.url.host + address.url.pathname;
  return place.replace(/(\.git)?\/*$/, "");
}

export function hasCredentials(address: Address): boolean {
  return address.type === "http" && Boolean(address.url.username || address.url.password);
}
