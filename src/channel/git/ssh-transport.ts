import type { AnyAuthMethod } from "ssh2";
import type { Access } from "../access.ts";
import { describeAddress, type SshAddress } from "../address.ts";
import { corrupt } from "./limits.ts";
import { decodePackets, encodePackets, flush, frame } from "./packets.ts";
import type { SshCommand } from "./ssh-command.ts";
import type { GitTransport } from "./transport.ts";

/** Git over SSH, made stateless: each request runs `git-upload-pack` anew, which always greets first. */
export class SshTransport implements GitTransport {
  readonly name: string;
  readonly #address: SshAddress;
  readonly #access: Access;
  readonly #running = new Set<SshCommand>();
  #logins: AnyAuthMethod[] | undefined;
  #isClosed = false;

  constructor(address: SshAddress, access: Access) {
    this.name = describeAddress(address);
    this.#address = address;
    this.#access = access;
  }

  async *advertisement(): AsyncIterable<Buffer> {
    yield encodePackets(["# service=git-upload-pack", flush]);
    for await (const { bytes } of this.#converse(encodePackets([flush]))) yield bytes;
  }

  async *exchange(request: Buffer): AsyncIterable<Buffer> {
    for await (const { bytes, isGreeting } of this.#converse(request)) if (!isGreeting) yield bytes;
  }

  close(): void {
    this.#isClosed = true;
    for (const command of this.#running) command.end(new Error("the Channel is no longer in use"));
  }

  async *#converse(request: Buffer): AsyncGenerator<{ bytes: Buffer; isGreeting: boolean }> {
    // Loaded late, since most installations never use SSH.
    const { loginsOf, SshCommand } = await import("./ssh-command.ts");
    if (this.#isClosed) throw new Error("the Channel is no longer in use");
    this.#logins ??= loginsOf(this.#address, this.#access);
    const command = new SshCommand();
    this.#running.add(command);
    try {
      const path = this.#address.path.replace(/['!]/g, "'\\$&'");
      command.start(this.#address, this.#access, this.#logins, `git-upload-pack '${path}'`);
      let isGreeting = true;
      for await (const packet of decodePackets(command.output)) {
        yield { bytes: frame(packet), isGreeting };
        if (!isGreeting || packet !== flush) continue;
        isGreeting = false;
        command.send(request);
      }
      if (isGreeting) throw corrupt("the ref list was cut short");
    } finally {
      this.#running.delete(command);
      command.end();
    }
  }
}
