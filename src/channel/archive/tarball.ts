import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { ReadEntry } from "tar";
import { errorCode, Problem } from "../../api/problem.ts";
import { tooLarge } from "../network/limits.ts";
import type { PackedFile, Refuse } from "./memory-tree.ts";

export interface TarballRules {
  /** What the archive holds, for messages: "chart". */
  readonly noun: string;
  readonly unpackedBytes: number;
  readonly files: number;
  readonly allowsSymlinks?: boolean;
  readonly refuse: Refuse;
}

function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** The files of a gzipped tar archive. Nothing is written to disk. */
export async function filesInTarball(archive: Buffer, rules: TarballRules): Promise<PackedFile[]> {
  return filesIn(await decompress(archive, rules), rules);
}

async function decompress(archive: Buffer, { noun, unpackedBytes, refuse }: TarballRules): Promise<Buffer> {
  const tar = await promisify(gunzip)(archive, { maxOutputLength: unpackedBytes }).catch((error: unknown) => {
    if (errorCode(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(`the unpacked ${noun}`, unpackedBytes);
    throw new Problem("FetchFailed", "the archive is not whole gzip data");
  });
  // The tar reader would undo a second layer by itself, beyond our limit.
  if (isGzip(tar)) throw refuse("it is compressed twice");
  return tar;
}

async function filesIn(tar: Buffer, rules: TarballRules): Promise<PackedFile[]> {
  const { Parser } = await import("tar");
  const files: PackedFile[] = [];
  return new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    let entries = 0;
    const abort = (error: Error): void => {
      reject(error);
      parser.abort(error);
    };
    parser.on("entry", (entry: ReadEntry) => {
      const { path, type, linkpath = "" } = entry;
      if (++entries > rules.files)
        return abort(new Problem("LimitExceeded", `the ${rules.noun} has more than ${rules.files} files`));
      const isSymlink = type === "SymbolicLink" && rules.allowsSymlinks;
      if (isSymlink) files.push({ path, bytes: Buffer.from(linkpath), isSymlink });
      if (isSymlink || type === "Directory") return void entry.resume();
      if (!/^(Old|Contiguous)?File$/.test(type)) return abort(rules.refuse("it holds a link or a special file"));
      const chunks: Buffer[] = [];
      entry.on("end", () => files.push({ path, bytes: Buffer.concat(chunks) }));
      entry.on("data", (chunk: Buffer) => chunks.push(chunk));
    });
    parser.on("error", () => reject(rules.refuse("it is not a whole tar file")));
    parser.on("end", () => resolve(files));
    parser.end(tar);
  });
}
