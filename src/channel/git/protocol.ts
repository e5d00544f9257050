import { Readable } from "node:stream";
import { getRemoteInfo2, type HttpClient } from "isomorphic-git";
import { messageOf, Problem } from "../../api/problem.ts";
import { inMebibytes, limits } from "../../manifest/limits.ts";
import { bounded, readAll } from "../network/limits.ts";
import { type Dialect, type Fetch, fetchRequest, givesAnyObject } from "./fetch-request.ts";
import { corrupt, gitLimits, overLimit } from "./limits.ts";
import { decodePackets, delimiter, encodePackets, flush, serverError } from "./packets.ts";
import { allRefs, isObjectId, type RefList } from "./refs.ts";
import type { GitTransport } from "./transport.ts";

interface Server extends Dialect {
  /** A version 1 server lists its refs unasked. */
  readonly refs?: RefList;
  /** What to ask such a server for, by the commit or tag that is wanted: an annotated tag goes by its own id. */
  readonly tips: ReadonlyMap<string, string>;
}

interface ListedRef {
  readonly ref: string;
  readonly oid: string;
  readonly peeled?: string;
}

/**
 * Asks an upload-pack server for refs and packs. The fetch is our own, because isomorphic-git's downloads the whole
 * tree for each shallow update and takes a truncated answer for a good one.
 */
export class UploadPackClient {
  readonly #transport: GitTransport;
  #server: Server | undefined;
  #refusesFilter = false;

  constructor(transport: GitTransport) {
    this.#transport = transport;
  }

  /** One request, once the server is known. The list may hold more than the prefixes ask for. */
  async listRefs(prefixes: readonly string[] = allRefs): Promise<RefList> {
    try {
      if (this.#server?.version !== 2) this.#server = await this.#readAdvertisement();
      return this.#server.refs ?? (await this.#askForRefs(prefixes));
    } catch (error) {
      this.#server = undefined; // It may have moved, or been replaced.
      throw error;
    }
  }

  /**
   * Packs to take in turn until one has brought the commit. Usually there is one, which holds the commit's files less
   * what the commits in `haves` already hold. Where the server has filters, it leaves out the files over `fileBytes`.
   */
  async *packsFor(commit: string, haves: readonly string[], fileBytes?: number): AsyncGenerator<AsyncIterable<Buffer>> {
    this.#server ??= await this.#readAdvertisement();
    const server = this.#server;
    fileBytes ??= givesAnyObject(server) ? gitLimits.eagerFileBytes : limits.fileBytes;
    const want = server.tips.get(commit) ?? (givesAnyObject(server) && commit);
    if (want) return yield this.#filteredPack(server, { wants: [want], haves, depth: 1, fileBytes });
    // An older server gives only what its refs name, so the commit must be looked for in their history.
    for (const depth of server.tips.size > 0 ? [50, undefined] : [])
      yield this.#filteredPack(server, { wants: [...new Set(server.tips.values())], haves: [], depth, fileBytes });
    throw missingCommit(commit);
  }

  /** A pack of just these files. Not every server gives one. */
  async *packOfFiles(ids: readonly string[]): AsyncGenerator<Buffer> {
    this.#server ??= await this.#readAdvertisement();
    if (!givesAnyObject(this.#server)) throw new Error("the server gives files only with their commit");
    yield* this.#pack(fetchRequest(this.#server, { wants: ids, haves: [] }));
  }

  async *#filteredPack(server: Server, fetch: Fetch): AsyncGenerator<Buffer> {
    try {
      if (!this.#refusesFilter) return yield* this.#pack(fetchRequest(server, fetch));
    } catch (error) {
      // A server can offer filters and yet forbid ours.
      if (!/^the server says: .*filter/i.test(messageOf(error))) throw error;
      this.#refusesFilter = true;
    }
    yield* this.#pack(fetchRequest(server, { ...fetch, fileBytes: undefined }));
  }

  async *#pack(request: Buffer): AsyncGenerator<Buffer> {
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

  async #readAdvertisement(): Promise<Server> {
    const advertisement = await readAll(refList(this.#transport.advertisement()));
    if (advertisement.toString("latin1", advertisement.length - 4) !== "0000")
      throw corrupt("the ref list was cut short");
    if (advertisement.includes("object-format=sha256")) throw new Error("SHA-256 repositories are unsupported");

    const info = await parseAdvertisement(advertisement);
    const wanted = info.refs?.filter(({ ref }) => allRefs.some((prefix) => ref.startsWith(prefix)));
    const refs = wanted && validRefs(wanted);
    const tips = new Map(
      wanted?.flatMap(({ oid, peeled }) => [
        [peeled ?? oid, oid],
        [oid, oid],
      ]),
    );
    return { version: info.protocolVersion, capabilities: info.capabilities, refs, tips };
  }

  async #askForRefs(prefixes: readonly string[]): Promise<RefList> {
    const lines = prefixes.map((prefix) => `ref-prefix ${prefix}`);
    const request = encodePackets(["command=ls-refs", delimiter, "peel", ...lines, flush]);
    const listed: ListedRef[] = [];
    let isComplete = false;
    for await (const packet of decodePackets(refList(this.#transport.exchange(request)))) {
      isComplete = packet === flush;
      if (typeof packet === "symbol") continue;
      const [oid = "", ref = "", ...attributes] = packet.toString().trimEnd().split(" ");
      listed.push({ ref, oid, peeled: attributes.find((attribute) => attribute.startsWith("peeled:"))?.slice(7) });
    }
    if (!isComplete) throw corrupt("the ref list was cut short");
    return { ...validRefs(listed), prefixes };
  }
}

/** Git's protocol has no error codes, so a server says only in these words that it lacks the wanted commit. */
export function isUnknownCommit(error: unknown): boolean {
  return messageOf(error).includes("not our ref");
}

export function missingCommit(commit: string): Problem {
  return new Problem("RevisionNotFound", `it has no commit ${commit}; push it, or name another`);
}

function validRefs(listed: readonly ListedRef[]): RefList {
  if (!listed.every(({ oid, peeled = oid }) => isObjectId(oid) && isObjectId(peeled)))
    throw corrupt("the ref list is malformed");
  return {
    refs: new Map(listed.map(({ ref, oid, peeled }) => [ref, peeled ?? oid])),
    tagObjects: new Map(listed.flatMap(({ ref, oid, peeled }) => (peeled ? [[ref, oid]] : []))),
  };
}

function refList(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const limit = gitLimits.refListBytes;
  return bounded(chunks, limit, () => overLimit(`the ref list is larger than ${inMebibytes(limit)}`));
}

/** isomorphic-git checks no framing, and its errors on bad input mean nothing to a user. */
async function parseAdvertisement(advertisement: Buffer): ReturnType<typeof getRemoteInfo2> {
  for await (const _packet of decodePackets(Readable.from([advertisement])));
  try {
    return await getRemoteInfo2({ http: replaying(advertisement), url: "http://git.invalid/", protocolVersion: 2 });
  } catch {
    throw corrupt("the ref list is malformed");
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
