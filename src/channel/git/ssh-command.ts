import { PassThrough } from "node:stream";
import ssh2, { type AnyAuthMethod, type ClientChannel, type ServerHostKeyAlgorithm } from "ssh2";
import { Problem } from "../../api/problem.ts";
import type { Access } from "../access.ts";
import type { SshAddress } from "../address.ts";
import { ServerRefusal } from "../backoff.ts";
import { idleTimeoutError, networkLimits, requestTimeoutError } from "../network/limits.ts";
import { KnownHost } from "./known-hosts.ts";
import { parseSshKey } from "./ssh-key.ts";

const hostKeyAlgorithms: readonly ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
  "ssh-rsa",
];

/** Uses only the credentials given: nothing is taken from this machine's agent or home folder. */
export function authMethodsOf({ user: username }: SshAddress, { credentials }: Access): AnyAuthMethod[] {
  const { sshAgent: agent, sshKeys = [] } = credentials;
  const authMethods: AnyAuthMethod[] = agent ? [{ type: "agent", username, agent }] : [];
  for (const { key, passphrase } of sshKeys)
    authMethods.push({ type: "publickey", username, key: parseSshKey(key, passphrase) });
  if (authMethods.length > 0) return authMethods;
  throw new Problem("InvalidChannel", "there is no SSH key for this server; a Channel's is sshKey in its Secret");
}

/** One SSH connection, which runs one command. */
export class SshCommand {
  /** The command's output. It fails if the connection or the command does. */
  readonly output = new PassThrough();
  readonly #client = new ssh2.Client();
  readonly #idleTimer = setTimeout(() => this.end(idleTimeoutError()), networkLimits.idleMilliseconds);
  readonly #deadline = setTimeout(() => this.end(requestTimeoutError()), networkLimits.requestMilliseconds);
  #channel: ClientChannel | undefined;
  #isFinished = false;

  start(address: SshAddress, access: Access, authMethods: readonly AnyAuthMethod[], command: string): void {
    const known = new KnownHost(access.knownHosts ?? "", address.host, address.port);
    const isPinned = (algorithm: string): boolean =>
      known.keyTypes.includes(algorithm.replace(/^rsa-sha2-.*/, "ssh-rsa"));
    let hostKeyError: string | undefined;
    this.output.on("error", () => {});
    this.#client
      .on("ready", () => this.#run(command))
      .on("error", (error) => {
        if (error.level === "agent") return; // The next method is tried.
        if (error.level !== "client-authentication") return this.end(new Error(hostKeyError ?? error.message));
        this.end(new ServerRefusal("login", `it refused the SSH key for user ${address.user}`));
      })
      .on("close", () => this.#isFinished || this.end(new Error("the connection was cut short")))
      .connect({
        host: address.host,
        port: address.port,
        username: address.user,
        authHandler: [...authMethods],
        readyTimeout: 0,
        algorithms: { serverHostKey: hostKeyAlgorithms.toSorted((a, b) => Number(isPinned(b)) - Number(isPinned(a))) },
        hostVerifier: (key: Buffer) => {
          const place = access.knownHostsLocation ?? "knownHosts in the Channel's ConfigMap";
          hostKeyError = access.insecureSkipVerify ? undefined : known.hostKeyError(key, place);
          return hostKeyError === undefined;
        },
      })
      .setNoDelay(true);
  }

  /** Gives the command all of its input. */
  send(input: Buffer): void {
    this.#channel?.end(input);
  }

  end(error?: Error): void {
    clearTimeout(this.#idleTimer);
    clearTimeout(this.#deadline);
    this.output.destroy(error);
    this.#client.end().destroy();
  }

  #run(command: string): void {
    this.#client.exec(command, { env: { GIT_PROTOCOL: "version=2" } }, (error, channel) => {
      if (error) return this.end(error);
      this.#channel = channel;
      let stderr = "";
      channel.stderr.on("data", (chunk: Buffer) => {
        stderr = (stderr + chunk).slice(0, 300);
      });
      channel.on("error", (cause: Error) => this.end(cause));
      channel.on("data", () => this.#idleTimer.refresh()).pipe(this.output, { end: false });
      channel.on("close", (status: number | null | undefined) => {
        this.#isFinished = status === 0;
        const why = stderr.trim().replace(/\s+/g, " ");
        if (this.#isFinished) this.output.end();
        else this.end(new Error(why ? `the server says: ${why}` : "the connection was cut short"));
      });
    });
  }
}
