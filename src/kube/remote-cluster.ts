import { parse } from "yaml";
import type { Secret } from "../api/builtin.ts";
import { fullName, isRecord } from "../api/object.ts";
import { Problem } from "../api/problem.ts";
import { truncate } from "../api/text.ts";
import { Cluster } from "./cluster.ts";
import { type ClusterAccess, parseClusterAccess } from "./kubeconfig.ts";

/** A kubeconfig from a Secret is untrusted: it must not run a command here, or send a local file to its server. */

/** Hive and HyperShift use the first key, and Cluster API the second. */
const usualKeys = ["kubeconfig", "value"];

const allowed = {
  cluster: [
    "server",
    "certificate-authority-data",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
    "extensions",
  ],
  user: ["client-certificate-data", "client-key-data", "token", "username", "password", "as", "extensions"],
};

const runsCommand = "would run a command; use token, or client-certificate-data and client-key-data";
const readsFile = (instead: string): string => `would read a local file; use ${instead}`;

const refusals = new Map([
  ["exec", runsCommand],
  ["auth-provider", runsCommand],
  ["tokenFile", readsFile("token")],
  ["token-file", readsFile("token")],
  ["client-certificate", readsFile("client-certificate-data")],
  ["client-key", readsFile("client-key-data")],
  ["certificate-authority", readsFile("certificate-authority-data")],
]);

/** The cluster that a Secret's kubeconfig leads to, with the clock, log and fence of `local`. The caller closes it. */
export function remoteCluster(local: Cluster, secret: Secret, key?: string): Cluster {
  const access = remoteAccess(secret, key);
  return new Cluster(access, local.log.child({ server: access.cluster.server }), local.clock, undefined, local.fence);
}

/** Throws a Problem that names the Secret and the field, and quotes no credential. */
export function remoteAccess(secret: Secret, key?: string): ClusterAccess {
  const origin = `the Secret ${fullName(secret.metadata)}`;
  const keys = key ? [key] : usualKeys;
  const encoded = keys.map((name) => secret.data?.[name]).find(Boolean);
  if (!encoded) throw new Problem("InvalidKubeconfig", `${origin} has no key ${keys.join(" or ")}`);

  const config = parseQuietly(Buffer.from(encoded, "base64").toString());
  if (!isRecord(config)) throw new Problem("InvalidKubeconfig", `${origin} does not hold a kubeconfig in YAML or JSON`);
  for (const part of ["cluster", "user"] as const) checkEntries(config[`${part}s`], part, origin);

  const { clusters, users, contexts } = config;
  const onlyContext = Array.isArray(contexts) && contexts.length === 1 ? contexts[0]?.name : undefined;
  const checked = { clusters, users, contexts, "current-context": config["current-context"] || onlyContext };
  const access = select(checked, origin);
  const { protocol, username, password } = new URL(access.cluster.server);
  if (protocol !== "https:" || username || password) {
    throw new Problem("UnsafeKubeconfig", `${origin}: the server must be an https:// URL without a user or password`);
  }
  return access;
}

/** A YAML error would quote the text. */
function parseQuietly(text: string): unknown {
  try {
    return parse(text, { logLevel: "error" });
  } catch {
    return undefined;
  }
}

/** Only known fields pass, in every entry: the library reads some files as soon as it parses one, used or not. */
function checkEntries(entries: unknown, part: keyof typeof allowed, origin: string): void {
  for (const [index, entry] of (Array.isArray(entries) ? entries : []).entries()) {
    for (const [field, value] of Object.entries(isRecord(entry?.[part]) ? entry[part] : {})) {
      if (allowed[part].includes(field) || value === null || value === "") continue;
      const why = refusals.get(field) ?? "is not supported in a Secret; remove it";
      throw new Problem("UnsafeKubeconfig", `${origin}: ${part}s[${index}].${part}.${truncate(field, 40)} ${why}`);
    }
  }
}

function select(config: object, origin: string): ClusterAccess {
  try {
    return parseClusterAccess(JSON.stringify(config), origin);
  } catch (error) {
    const message = `${origin} needs a current-context that names a cluster with a server, and a name on every entry`;
    throw new Problem("InvalidKubeconfig", message, { cause: error });
  }
}
