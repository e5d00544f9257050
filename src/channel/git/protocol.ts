import { getRemoteInfo2, type HttpClient } from "isomorphic-git";
import { inMebibytes } from "../../manifest/limits.ts";
import { corrupt, gitLimits, overLimit } from "./limits.ts";
import { decodePackets, delimiter, encodePackets, flush, serverError } from "./packets.ts";
import { isObjectId, type Refs } from "./refs.ts";
import type { GitTransport } from "./transport.ts";

interface Server {
  readonly version: 1 | 2;
  readonly capabilities: Record<string, string | true>;
  /** A version 1 server lists its refs unasked. */
  readonly refs?: Refs;
}

const refPrefixes = ["HEAD", "refs/heads/", "refs/tags/"];

/**
 * Asks an upload-pack server for refs and packs. The fetch is our own, because isomorphic-git's downloads the whole
 * tree for each shallow update and takes a truncated answer for a good one.
 */
export class UploadPackClient {
  readonly #transport: GitTransport;
  #server: Server | undefined;

  constructor(transport: GitTransport) {
    this.#transport = transport;
  }

  /** One request, once the server is known. */
  async listRefs(): Promise<Refs> {
    try {
      if (this.#server?.version !== 2) this.#server = await this.#greet();
      return this.#server.refs ?? (await this.#askForRefs());
    } catch (error) {
      this.#server = undefined; // It may have moved, or been replaced.
      throw error;
    }
  }

  /** The bytes of a pack that holds one commit's files, less what the commits in `haves` already hold. */
  async *fetchPack(want: string, haves: readonly string[]): AsyncGenerator<Buffer> {
    this.#server ??= await this.#greet();
    const request =
      this.#server.version === 2 ? fetchRequest(want, haves) : legacyFetchRequest(want, haves, this.#server);
    let isComplete = false;
    let hasData = false;
    for await (const packet of decodePackets(this.#transport.exchange(request))) {
      isComplete = hasData && packet === flush;
      if (typeof packet === "symbol") continue;
      // The first byte is the side band. Lines of negotiation start with a letter and need no answer after "done".
      if (packet[0] === 3) throw serverError(packet.subarray(1));
      if (packet[0] !== 1) continue;
      hasData = true;
      yield packet.subarray(1);
    }
    if (!isComplete) throw corrupt("the pack was cut short");
  }

  async #greet(): Promise<Server> {
    const chunks: Buffer[] = [];
    for await (const chunk of bounded(this.#transport.advertisement())) chunks.push(chunk);
    const advertisement = Buffer.concat(chunks);
    if (advertisement.toString("latin1", advertisement.length - 4) !== "0000")
      throw corrupt("the ref list was cut short");
    if (advertisement.includes("object-format=sha256")) throw new Error("SHA-256 repositories are unsupported");

    const info = await getRemoteInfo2({
      http: replaying(advertisement),
      url: "http://git.invalid/",
      protocolVersion: 2,
    });
    const wanted = info.refs?.filter(({ ref }) => refPrefixes.some((prefix) => ref.startsWith(prefix)));
    const refs = wanted && checked(wanted.map(({ ref, oid, peeled }) => [ref, peeled ?? oid]));
    return { version: info.protocolVersion, capabilities: info.capabilities, refs };
  }

  async #askForRefs(): Promise<Refs> {
    const prefixes = refPrefixes.map((prefix) => `ref-prefix ${prefix}`);
    const request = encodePackets(["command=ls-refs", delimiter, "peel", ...prefixes, flush]);
    const pairs: [string, string][] = [];
    let isComplete = false;
    for await (const packet of decodePackets(bounded(this.#transport.exchange(request)))) {
      isComplete = packet === flush;
      if (typeof packet === "symbol") continue;
      const [oid = "", ref = "", ...attributes] = packet.toString().trimEnd().split(" ");
      pairs.push([ref, attributes.find((attribute) => attribute.startsWith("peeled:"))?.slice(7) ?? oid]);
    }
    if (!isComplete) throw corrupt("the ref list was cut short");
    return checked(pairs);
  }
}

function fetchRequest(want: string, haves: readonly string[]): Buffer {
  const known = haves.flatMap((commit) => [`shallow ${commit}`, `have ${commit}`]);
  const options = ["thin-pack", "ofs-delta", "no-progress", "deepen 1"];
  return encodePackets(["command=fetch", delimiter, ...options, `want ${want}`, ...known, "done", flush]);
}

function legacyFetchRequest(want: string, haves: readonly string[], { capabilities }: Server): Buffer {
  const wishes = ["multi_ack_detailed", "side-band-64k", "thin-pack", "ofs-delta", "no-progress", "shallow"];
  const options = wishes.filter((name) => name in capabilities);
  const depth = "shallow" in capabilities ? [...haves.map((commit) => `shallow ${commit}`), "deepen 1"] : [];
  const known = "shallow" in capabilities ? haves.map((commit) => `have ${commit}`) : [];
  return encodePackets([`want ${want} ${options.join(" ")}`, ...depth, flush, ...known, "done"]);
}

function checked(pairs: [ref: string, oid: string][]): Refs {
  if (!pairs.every(([, oid]) => isObjectId(oid))) throw corrupt("the ref list is malformed");
  return new Map(pairs);
}

async function* bounded(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > gitLimits.refListBytes)
      throw overLimit(`the ref list is larger than ${inMebibytes(gitLimits.refListBytes)}`);
    yield chunk;
  }
}

/** Hands isomorphic-git an answer that our own transport has already received in full. */
function replaying(advertisement: Buffer): HttpClient {
  async function* body(): AsyncGenerator<Uint8Array> {
    yield advertisement;
  }
  const headers = { "content-type": "application/x-git-upload-pack-advertisement" };
  return { request: async ({ url }) => ({ url, statusCode: 200, statusMessage: "OK", headers, body: body() }) };
}
