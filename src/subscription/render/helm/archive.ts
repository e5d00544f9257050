import { posix } from "node:path";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { Header, Parser, Pax, type ReadEntry } from "tar";
import { inMebibytes, limits } from "../../../manifest/limits.ts";
import { BuildError } from "../builder/error.ts";
import type { Inputs } from "../builder/inputs.ts";
import type { Files } from "../builder/workspace.ts";

const blockBytes = 512;

/** The regular files of a packaged chart, by their paths from its folder. */
export async function unpackChart(archive: Buffer, file: string, inputs: Pick<Inputs, "charge">): Promise<Files> {
  const damaged = (): BuildError =>
    new BuildError(file, `this is no packaged chart of at most ${inMebibytes(limits.buildBytes)}; package it again`);
  const tar = await promisify(gunzip)(archive, { maxOutputLength: limits.buildBytes }).catch(() => undefined);
  // The parser would inflate a second layer without any limit.
  if (tar?.toString("latin1", 257, 262) !== "ustar" || tar[0] === 0x1f) throw damaged();
  inputs.charge(tar.length);

  const files: Files = new Map();
  const take = (entry: ReadEntry): void => {
    const chunks: Buffer[] = [];
    const path = posix.normalize(entry.path.replaceAll("\\", "/").split("/").slice(1).join("/"));
    entry.on("data", (chunk) => chunks.push(chunk));
    entry.on("end", () => entry.type === "File" && files.set(path, Buffer.concat(chunks)));
  };
  await new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true, brotli: false, zstd: false, onReadEntry: take });
    parser.on("end", resolve).on("error", () => reject(damaged()));
    parser.end(tar);
  });
  for (const path of files.keys()) {
    inputs.charge(0);
    if (/^(\.\.)?\//.test(path)) throw damaged();
  }
  return files;
}

/** Helm is given an archive of our own making, so that it holds only what was checked. */
export function packChart(files: Files): Promise<Buffer> {
  const blocks = [...files].flatMap(([name, bytes]) => {
    const path = `chart/${name}`;
    const header = new Header({ path, size: bytes.length, type: "File", mode: 0o644, mtime: new Date(0) });
    const longName = header.encode() ? [new Pax({ path }).encode()] : [];
    return [...longName, header.block as Buffer, bytes, Buffer.alloc(-bytes.length & (blockBytes - 1))];
  });
  return promisify(gzip)(Buffer.concat([...blocks, Buffer.alloc(2 * blockBytes)]), { level: 1 });
}
