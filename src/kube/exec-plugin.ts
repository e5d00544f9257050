import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { errorCode } from "../api/problem.ts";
import type { ClusterAccess } from "./kubeconfig.ts";

/** A kubeconfig user's `exec`. */
export interface ExecConfig {
  readonly apiVersion?: string;
  readonly command: string;
  readonly args?: readonly string[] | null;
  readonly env?: readonly { name: string; value: string }[] | null;
  readonly installHint?: string;
  readonly interactiveMode?: "Never" | "IfAvailable" | "Always";
  readonly provideClusterInfo?: boolean;
}

/** The status of an ExecCredential. */
export interface ExecCredential {
  readonly token?: string;
  readonly clientCertificateData?: string;
  readonly clientKeyData?: string;
  readonly expirationTimestamp?: string;
}

/** Long enough to log in through a browser. */
const longestRun = 300_000;

/**
 * Runs a credential plugin as kubectl does. client-node's own runner gives it no `KUBERNETES_EXEC_INFO` and no
 * terminal, so that its prompts are never seen.
 */
export class ExecPlugin {
  readonly #config: ExecConfig;
  readonly #closed = new AbortController();
  #credential: ExecCredential | undefined;
  #running: Promise<ExecCredential> | undefined;

  constructor(config: ExecConfig) {
    this.#config = config;
  }

  /** A credential with no expiry is kept until the server refuses it. */
  async credential(cluster: ClusterAccess["cluster"], ca: string | undefined): Promise<ExecCredential> {
    const isExpired = Date.parse(this.#credential?.expirationTimestamp ?? "") <= Date.now();
    if (this.#credential && !isExpired) return this.#credential;
    this.#running ??= this.#run(this.#config.provideClusterInfo ? clusterInfoOf(cluster, ca) : undefined).finally(
      () => {
        this.#running = undefined;
      },
    );
    this.#credential = await this.#running;
    return this.#credential;
  }

  expire(): void {
    this.#credential = undefined;
  }

  close(): void {
    this.#closed.abort();
  }

  async #run(cluster: object | undefined): Promise<ExecCredential> {
    const { apiVersion = "client.authentication.k8s.io/v1", command, args, env, interactiveMode } = this.#config;
    const interactive = interactiveMode !== "Never" && process.stdin.isTTY === true;
    if (interactiveMode === "Always" && !interactive)
      throw new Error(`${command} has interactiveMode: Always, and standard input is not a terminal`);
    const info = { apiVersion, kind: "ExecCredential", spec: { interactive, cluster } };
    const child = spawn(command, args ?? [], {
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify(info),
      },
      stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
      signal: this.#closed.signal,
    });
    // spawn's own timer outlives a program that never started, and would keep this process from ending.
    const timer = setTimeout(() => child.kill(), longestRun).unref();
    child.on("close", () => clearTimeout(timer));
    const [output, [status, signal]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error) => {
      if (errorCode(error) !== "ENOENT") throw error;
      throw new Error(`the program ${command} is not installed; ${this.#config.installHint ?? "put it on PATH"}`);
    });
    if (status !== 0) throw new Error(`${command} ended with ${signal ?? `status ${status}`}; see its own output`);
    const credential = statusIn(output);
    if (credential?.token || credential?.clientCertificateData) return credential;
    throw new Error(`${command} printed no ExecCredential with a token or a certificate`);
  }
}

function clusterInfoOf(cluster: ClusterAccess["cluster"], ca: string | undefined): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster.tlsServerName,
    "insecure-skip-tls-verify": cluster.skipTLSVerify || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster.proxyUrl,
    config: cluster.execConfig,
  };
}

/** A JSON error would quote the output, which may be a token. */
function statusIn(output: string): ExecCredential | undefined {
  try {
    return JSON.parse(output).status;
  } catch {
    return undefined;
  }
}
