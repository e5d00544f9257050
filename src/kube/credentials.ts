import { readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import type { Authenticator } from "@kubernetes/client-node/dist/auth.js";
import { FileAuth } from "@kubernetes/client-node/dist/file_auth.js";
import { messageOf, Problem } from "../api/problem.ts";
import { type ExecConfig, ExecPlugin } from "./exec-plugin.ts";
import type { ClusterAccess } from "./kubeconfig.ts";

export type Authentication = Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized"> & {
  headers: Record<string, string>;
};

const reuseMilliseconds = 10_000;

/** A kubeconfig user's certificates and tokens, read again as they rotate. */
export class KubeconfigCredentials {
  readonly #access: ClusterAccess;
  readonly #exec: ExecPlugin | undefined;
  #plugin: Authenticator | undefined;
  #cached: { value: Promise<Authentication>; until: number } | undefined;

  constructor(access: ClusterAccess) {
    const exec: ExecConfig | undefined = access.user.exec ?? access.user.authProvider?.config?.exec;
    this.#access = access;
    this.#exec = exec && new ExecPlugin(exec);
  }

  /** Whether reading them may wait for a person to log in. */
  get mayPrompt(): boolean {
    return this.#exec !== undefined && process.stderr.isTTY === true;
  }

  /** Shared by concurrent requests, so that a burst runs an exec plugin once. */
  current(): Promise<Authentication> {
    if (!this.#cached || this.#cached.until < performance.now()) {
      this.#cached = { value: this.#read(), until: performance.now() + reuseMilliseconds };
    }
    return this.#cached.value;
  }

  /** The server refused them: forget every cached token. */
  expire(): void {
    this.#cached = undefined;
    this.#plugin = undefined;
    this.#exec?.expire();
  }

  close(): void {
    this.#exec?.close();
  }

  async #read(): Promise<Authentication> {
    const { cluster, user } = this.#access;
    try {
      const ca = pem(cluster.caData, cluster.caFile);
      const issued = await this.#exec?.credential(cluster, ca);
      const token = issued?.token ?? user.token;
      const authentication: Authentication = {
        ca,
        cert: issued?.clientCertificateData ?? pem(user.certData, user.certFile),
        key: issued?.clientKeyData ?? pem(user.keyData, user.keyFile),
        servername: cluster.tlsServerName,
        rejectUnauthorized: !cluster.skipTLSVerify,
        headers: {},
      };
      const { headers } = authentication;
      if (token) headers.Authorization = `Bearer ${token}`;
      else if (user.username) headers.Authorization = `Basic ${btoa(`${user.username}:${user.password}`)}`;
      if (user.impersonateUser) headers["Impersonate-User"] = user.impersonateUser;

      this.#plugin ??= await this.#findPlugin();
      await this.#plugin?.applyAuthentication(user, authentication);
      if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
      return authentication;
    } catch (error) {
      const message = `cannot get credentials for the kubeconfig user "${user.name}": ${messageOf(error).replace(/\s+/g, " ").trim()}`;
      throw new Problem("InvalidKubeconfig", message, { cause: error });
    }
  }

  async #findPlugin(): Promise<Authenticator | undefined> {
    const { user } = this.#access;
    if (user.authProvider?.name === "oidc") {
      const { OpenIDConnectAuth } = await import("@kubernetes/client-node/dist/oidc_auth.js");
      return new OpenIDConnectAuth();
    }
    const tokenFile = new FileAuth();
    return tokenFile.isAuthProvider(user) ? tokenFile : undefined;
  }
}

function pem(base64: string | undefined, file: string | undefined): string | undefined {
  if (base64) return Buffer.from(base64, "base64").toString();
  return file ? readFileSync(file, "utf8") : undefined;
}
