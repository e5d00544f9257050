import { createHash } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { Readable } from "node:stream";
import { createInflate, deflateSync, inflateSync } from "node:zlib";
import { errorCode } from "../../api/problem.ts";
import { pacer } from "../../kube/concurrency.ts";
import { checkObjectSize } from "./delta.ts";
import { corrupt, gitLimits, overLimit } from "./limits.ts";
import type { GitObject, ObjectType } from "./objects.ts";

/**
 * One entry of a pack: a whole object, or a delta against an earlier offset or against an object id. Its compressed
 * data begins at `start`, and unpacks to `size` bytes.
 */
export type PackEntry = { readonly size: number; readonly start: number } & (
  | { readonly type: ObjectType }
  | { readonly type: "delta"; readonly base: number | string }
);

export const packHeaderBytes = 12;
const checksumBytes = 20;
const chunkBytes = 1 << 18;
const types = [undefined, "commit", "tree", "blob", "tag"] as const;
const offsetDelta = 6;
const idDelta = 7;

/** Reads a pack where it lies on disk. The file stays open, so it survives the removal of its folder. */
export class PackFile {
  readonly path: string;
  readonly size: number;
  readonly #descriptor: number;

  constructor(path: string) {
    this.path = path;
    this.#descriptor = openSync(path, "r");
    this.size = fstatSync(this.#descriptor).size;
  }

  get entriesEnd(): number {
    return this.size - checksumBytes;
  }

  /** Checks the header and the checksum, and returns the number of entries. */
  async verify(): Promise<number> {
    const header = this.#bytes(0, packHeaderBytes);
    if (this.entriesEnd < packHeaderBytes || header.toString("latin1", 0, 4) !== "PACK")
      throw corrupt("it is not a pack");
    const pace = pacer();
    const hash = createHash("sha1");
    for (const chunk of this.#chunksFrom(0)) {
      hash.update(chunk);
      await pace();
    }
    if (!hash.digest().equals(this.#bytes(this.entriesEnd, checksumBytes)))
      throw corrupt("the pack's checksum is wrong");
    const count = header.readUInt32BE(8);
    if (count > gitLimits.objects) throw overLimit(`the commit has more than ${gitLimits.objects} files and folders`);
    return count;
  }

  entryAt(offset: number): PackEntry {
    const head = this.#bytes(offset, 48);
    let at = 0;
    let byte = 0;
    const next = (): number => {
      if (at >= head.length) throw corrupt("a pack entry is malformed");
      byte = head[at++] as number;
      return byte & 0x7f;
    };

    const code = next() >> 4;
    let size = byte & 0x0f;
    for (let scale = 16; byte >= 0x80; scale *= 128) size += next() * scale;

    if (code === idDelta)
      return { type: "delta", base: head.toString("hex", at, at + 20), size, start: offset + at + 20 };
    if (code === offsetDelta) {
      let distance = next();
      while (byte >= 0x80) distance = (distance + 1) * 128 + next();
      if (distance === 0 || offset - distance < packHeaderBytes) throw corrupt("a delta's base is outside the pack");
      return { type: "delta", base: offset - distance, size, start: offset + at };
    }
    const type = types[code];
    if (!type) throw corrupt("a pack entry has an unknown type");
    return { type, size, start: offset + at };
  }

  /** A pack does not say where a stream ends, so this reads as much as is usual and widens the window if need be. */
  inflate({ start, size }: PackEntry): { data: Buffer; end: number } {
    checkObjectSize(size);
    const options = { info: true, maxOutputLength: size + 1, chunkSize: Math.max(size + 1, 64) };
    for (let window = size + (size >> 3) + 64; ; window *= 4) {
      try {
        const { buffer, engine } = inflateSync(this.#bytes(start, window), options) as unknown as Inflated;
        if (buffer.length === size) return { data: buffer, end: start + engine.bytesWritten };
      } catch (error) {
        if (errorCode(error) === "Z_BUF_ERROR" && start + window < this.size) continue;
      }
      throw corrupt("an object cannot be unpacked");
    }
  }

  /** Where an entry ends, found without holding its data. */
  async endOf({ start, size }: PackEntry): Promise<number> {
    const input = Readable.from(this.#chunksFrom(start), { objectMode: false });
    const output = createInflate({ chunkSize: chunkBytes });
    input.on("error", (error) => output.destroy(error)).pipe(output);
    let unpacked = 0;
    try {
      for await (const chunk of output) {
        unpacked += chunk.length;
        if (unpacked > size) break;
      }
    } catch {
      throw corrupt("an object cannot be unpacked");
    } finally {
      input.destroy();
    }
    if (unpacked !== size) throw corrupt("an object cannot be unpacked");
    return start + output.bytesWritten;
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  *#chunksFrom(start: number): Generator<Buffer> {
    for (let at = start; at < this.entriesEnd; at += chunkBytes)
      yield this.#bytes(at, Math.min(chunkBytes, this.entriesEnd - at));
  }

  #bytes(position: number, length: number): Buffer {
    const buffer = Buffer.allocUnsafe(Math.max(Math.min(length, this.size - position), 0));
    return buffer.subarray(0, readSync(this.#descriptor, buffer, 0, buffer.length, position));
  }
}

interface Inflated {
  buffer: Buffer;
  engine: { bytesWritten: number };
}

/** The bytes of a pack that holds these objects whole. */
export async function* encodePack(ids: readonly string[], read: (id: string) => GitObject): AsyncGenerator<Buffer> {
  const hash = createHash("sha1");
  let batch = [Buffer.from("PACK\0\0\0\x02\0\0\0\0", "latin1")];
  batch[0]?.writeUInt32BE(ids.length, 8);
  let batched = 0;
  const drain = (): Buffer => {
    const bytes = Buffer.concat(batch);
    hash.update(bytes);
    batch = [];
    batched = 0;
    return bytes;
  };

  for (const id of ids) {
    const { type, data } = read(id);
    const header = [(types.indexOf(type) << 4) | (data.length & 0x0f)];
    for (let rest = data.length >>> 4; rest > 0; rest >>>= 7) header.push(rest & 0x7f);
    batch.push(
      Buffer.from(header.map((byte, index) => (index < header.length - 1 ? byte | 0x80 : byte))),
      deflateSync(data),
    );
    batched += data.length + 512;
    if (batched > 1 << 18) yield drain();
  }
  yield drain();
  yield hash.digest();
}
