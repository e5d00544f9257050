import type { AnyAuthMethod } from "ssh2";
import type { Access } from "../access.ts";
import { describeAddress, type SshAddress } from "../address.ts";
import { corrupt } from "./limits.ts";
import { decodePackets, encodePackets, flush, frame } from "./packets.ts";
import type { SshCommand } from "./ssh-command.ts";
import type { GitTransport } from "./transport.ts";

/** Git over SSH, made stateless: each request runs `git-upload-pack` anew, which always sends its advertisement first. */
export class SshTransport implements GitTransport {
  readonly name: string;
  readonly #address: SshAddress;
  readonly #access: Access;
  readonly #running = new Set<SshCommand>();
  #authMethods: AnyAuthMethod[] | undefined;
  #isClosed = false;

  constructor(address: SshAddress, access: Access) {
    this.name = describeAddress(address);
    this.#address = address;
    this.#access = access;
  }

  async *advertisement(): AsyncIterable<Buffer> {
    yield encodePackets(["# service=git-upload-pack", flush]);
    for await (const { bytes } of this.#uploadPack(encodePackets([flush]))) yield bytes;
  }

  async *exchange(request: Buffer): AsyncIterable<Buffer> {
    for await (const { bytes, isAdvertisement } of this.#uploadPack(request)) if (!isAdvertisement) yield bytes;
  }

  close(): void {
    this.#isClosed = true;
    for (const command of this.#running) command.end(new Error("the Channel is no longer in use"));
  }

  async *#uploadPack(request: Buffer): AsyncGenerator<{ bytes: Buffer; isAdvertisement: boolean }> {
    // Loaded late, since most installations never use SSH.
    const { authMethodsOf, SshCommand } = await import("./ssh-command.ts");
    if (this.#isClosed) throw new Error("the Channel is no longer in use");
    this.#authMethods ??= authMethodsOf(this.#address, this.#access);
    const command = new SshCommand();
    this.#running.add(command);
    try {
      const path = this.#address.path.replace(/['!]/g, "'\\$&'");
      command.start(this.#address, this.#access, this.#authMethods, `git-upload-pack '${path}'`);
      let isAdvertisement = true;
      for await (const packet of decodePackets(command.output)) {
        yield { bytes: frame(packet), isAdvertisement };
        if (!isAdvertisement || packet !== flush) continue;
        isAdvertisement = false;
        command.send(request);
      }
      if (isAdvertisement) throw corrupt("the ref list was cut short");
    } finally {
      this.#running.delete(command);
      command.end();
    }
  }
}
