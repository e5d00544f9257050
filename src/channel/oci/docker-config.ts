import { isRecord } from "../../api/object.ts";
import { type OciAddress, registryHost } from "./address.ts";

/** `Authorization` headers by registry. A key is a host, and may go on with a path. */
export type RegistryLogins = Readonly<Record<string, string>>;

/** Reads Docker's config.json, or the older .dockercfg. Undefined for anything else. Credential helpers are not run. */
export function loginsInDockerConfig(text: string): RegistryLogins | undefined {
  let config: unknown;
  try {
    config = JSON.parse(text.trim());
  } catch {
    return undefined;
  }
  const entries = isRecord(config) && (config.auths ?? config);
  if (!isRecord(entries)) return undefined;
  return Object.fromEntries(
    Object.entries(entries).flatMap(([server, entry]) => {
      const login = isRecord(entry) && authorizationOf(entry);
      return login ? [[scopeOf(server), login]] : [];
    }),
  );
}

function authorizationOf({ auth, username, password, registrytoken }: Record<string, unknown>): string | undefined {
  if (registrytoken) return `Bearer ${registrytoken}`;
  const pair = auth ? Buffer.from(String(auth), "base64") : password ? Buffer.from(`${username}:${password}`) : "";
  return pair ? `Basic ${pair.toString("base64")}` : undefined;
}

/** `https://index.docker.io/v1/` is a host with the API's version, which is no part of a repository's name. */
function scopeOf(server: string): string {
  const [host = "", ...path] = server
    .replace(/^https?:\/\//i, "")
    .replace(/\/(v[12]\/?)?$/, "")
    .split("/");
  return [registryHost(host), ...path].join("/");
}

/** The login for exactly this host and port, with the longest path that leads to the repository. */
export function loginFor({ host, path }: OciAddress, logins: RegistryLogins = {}): string | undefined {
  const matching = Object.entries(logins).filter(([scope]) => `${host}/${path}/`.startsWith(`${scope}/`));
  return matching.sort(([a], [b]) => b.length - a.length)[0]?.[1];
}
