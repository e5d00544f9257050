import { unescape as percentDecode } from "node:querystring";
import { Problem } from "../api/problem.ts";
import { type Address, originOf } from "./address.ts";
import { loginsInDockerConfig, type RegistryLogins } from "./oci/docker-config.ts";

export interface BucketLogin {
  /** Absent for a public bucket. */
  readonly keys?: { readonly accessKeyId: string; readonly secretAccessKey: string; readonly sessionToken?: string };
  readonly region?: string;
}

export interface GitHubApp {
  readonly id: string;
  readonly privateKey: string;
  /** The base URL of GitHub's API. */
  readonly api: string;
  /** Without it, the installation on `repository` is looked up. */
  readonly installation?: string;
  /** As `owner/name`. */
  readonly repository: string;
}

/** The public keys whose signatures are trusted. */
export interface SigningKeys {
  /** Armored blocks. */
  readonly pgp: readonly string[];
  /** Lines of an allowed_signers file. */
  readonly ssh: readonly string[];
}

/** What authenticates us to a server. */
export interface Credentials {
  /** The value of the HTTP header. */
  readonly authorization?: string;
  readonly clientCertificate?: { readonly cert: string; readonly key: string };
  readonly sshKeys?: readonly { readonly key: string; readonly passphrase?: string }[];
  /** An SSH agent's socket. Only a command run by its owner sets this, never a Channel. */
  readonly sshAgent?: string;
  readonly registryLogins?: RegistryLogins;
  readonly bucket?: BucketLogin;
  readonly githubApp?: GitHubApp;
}

/** Everything about reaching a server beside its address. It is plain data, so that it can be hashed. */
export interface Access {
  readonly credentials: Credentials;
  readonly caCerts?: string;
  readonly insecureSkipVerify?: boolean;
  /** In OpenSSH's known_hosts format. */
  readonly knownHosts?: string;
  /** Where the user keeps known hosts, for messages. */
  readonly knownHostsLocation?: string;
  /** OCI registries are reached without TLS. */
  readonly plainHttp?: boolean;
  /** With these, only signed revisions are opened. */
  readonly signingKeys?: SigningKeys;
}

export type Values = Readonly<Record<string, string | undefined>>;

/** Reads the data of a Channel's Secret and ConfigMap. */
export function connectionSettingsIn(
  secret: Values | undefined,
  settings: Values = {},
  insecureSkipVerify = false,
): Omit<Access, "credentials"> {
  const knownHosts = [settings, secret].flatMap((values) => [values?.knownHosts, values?.known_hosts]);
  return {
    caCerts: settings.caCerts?.trim() || undefined,
    insecureSkipVerify: insecureSkipVerify || /^(true|t|1)$/i.test(settings.insecureSkipVerify?.trim() ?? ""),
    knownHosts: knownHosts.filter(Boolean).join("\n"),
  };
}

/** Reads the data of a Channel's Secret, which is for a server at `host`. No message quotes a value. */
export function credentialsIn(secret: Values, host?: string, githubApp?: GitHubApp): Credentials {
  const user = scalar(secret.user ?? secret.username);
  const token = scalar(secret.accessToken) ?? secret.password?.replace(/\r?\n$/, "");
  const { clientCert: cert, clientKey: key } = secret;
  const sshKey = secret.sshKey ?? secret["ssh-privatekey"];
  if (Boolean(cert) !== Boolean(key)) throw invalidSecret("both clientCert and clientKey, or neither");
  const credentials = {
    authorization: secret.authHeader?.trim() || (token ? basic(user ?? userForToken(token, host), token) : undefined),
    clientCertificate: cert && key ? { cert, key } : undefined,
    sshKeys: sshKey ? [{ key: sshKey, passphrase: secret.passphrase?.replace(/\r?\n$/, "") }] : undefined,
    registryLogins: registryLoginsIn(secret),
    githubApp,
  };
  if (Object.values(credentials).some(Boolean)) return credentials;
  throw invalidSecret("user and accessToken (or password), authHeader, sshKey, or clientCert and clientKey");
}

/** Most hosts ignore the name that comes with a token, but want one. Bitbucket Cloud has one for each kind of token. */
function userForToken(token: string, host: string | undefined): string {
  if (host !== "bitbucket.org") return "git";
  return token.startsWith("ATAT") ? "x-bitbucket-api-token-auth" : "x-token-auth";
}

function registryLoginsIn(secret: Values): RegistryLogins | undefined {
  const config = secret[".dockerconfigjson"] ?? secret[".dockercfg"];
  const logins = config && loginsInDockerConfig(config);
  if (config && !logins)
    throw invalidSecret("valid JSON in .dockerconfigjson, as kubectl create secret docker-registry writes it");
  return logins || undefined;
}

/** OCM reads these values as YAML, so a final newline or a pair of quotes is no part of them. */
export function scalar(text: string | undefined): string | undefined {
  return text?.trim().replace(/^(["'])(.*)\1$/s, "$2") || undefined;
}

export function invalidSecret(keys: string): Problem {
  return new Problem("InvalidChannel", `the Secret in the Channel's spec.secretRef must hold ${keys}`);
}

export function basic(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
}

/** The header for a user name and password written in a URL. */
export function authorizationIn({ username, password }: URL): string | undefined {
  return username || password ? basic(percentDecode(username), percentDecode(password)) : undefined;
}

/** The access to use for `target`, which the content at `source` has named. Credentials stay with their origin. */
export function accessFor(target: Address, source: Address, access: Access): Access {
  if (source.type === "local" || originOf(target) !== originOf(source)) return { ...access, credentials: {} };
  const inUrl = source.type === "http" ? authorizationIn(source.url) : undefined;
  const { credentials } = access;
  return { ...access, credentials: { ...credentials, authorization: credentials.authorization ?? inUrl } };
}
