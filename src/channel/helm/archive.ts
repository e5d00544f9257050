import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { ReadEntry } from "tar";
import { digestOf } from "../../api/json.ts";
import { errorCode, Problem } from "../../api/problem.ts";
import { limits } from "../../manifest/limits.ts";
import type { FileTree, TreeEntry } from "../../manifest/tree.ts";
import { helmLimits, tooLarge } from "./limits.ts";

/** A file or folder in memory. Its id is a hash of its content. */
export interface Unpacked extends TreeEntry {
  readonly size: number;
  readonly bytes?: Buffer;
  readonly children?: readonly Unpacked[];
}

type Folder = Map<string, Folder | Buffer>;

export function sha256(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}

export function folderOf(name: string, entries: readonly Unpacked[]): Unpacked {
  const children = entries.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const id = digestOf(children.map((child) => [child.name, child.type, child.id]));
  return { name, type: "folder", id, children, size: children.reduce((sum, { size }) => sum + size, 0) };
}

export function treeOf(root: Unpacked): FileTree {
  return {
    root,
    list: async (folder) => (folder as Unpacked).children ?? [],
    read: async (file, limit) => ((file as Unpacked).size > limit ? undefined : (file as Unpacked).bytes),
  };
}

/** A chart's archive as a folder of the given name. Nothing is written to disk. */
export async function unpackChart(name: string, archive: Buffer): Promise<Unpacked> {
  const root: Folder = new Map();
  for (const [path, bytes] of await filesIn(await decompress(archive))) {
    // As in Helm, the name of the archive's own top folder does not matter.
    const parts = path.split(/[/\\]/).filter((part) => part !== "" && part !== ".");
    const fileName = parts.pop();
    if (!fileName || path.startsWith("/") || [...parts, fileName].includes("..") || parts.length > limits.nesting)
      throw invalid("a path leads out of the chart, or nests too deep");
    if (parts.length === 0) continue;
    let folder = root;
    for (const part of parts.slice(1)) {
      const child = folder.get(part) ?? new Map();
      if (!(child instanceof Map)) throw invalid("a file and a folder have one name");
      folder.set(part, child);
      folder = child;
    }
    if (folder.get(fileName) instanceof Map) throw invalid("a file and a folder have one name");
    folder.set(fileName, bytes);
  }
  if (!Buffer.isBuffer(root.get("Chart.yaml"))) throw invalid("it holds no Chart.yaml");
  return entryOf(name, root);
}

function entryOf(name: string, content: Folder | Buffer): Unpacked {
  if (Buffer.isBuffer(content))
    return { name, type: "file", id: sha256(content), bytes: content, size: content.length };
  return folderOf(
    name,
    Array.from(content, ([childName, child]) => entryOf(childName, child)),
  );
}

async function decompress(archive: Buffer): Promise<Buffer> {
  const tar = await promisify(gunzip)(archive, { maxOutputLength: helmLimits.unpackedBytes }).catch(
    (error: unknown) => {
      if (errorCode(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge("the unpacked chart", helmLimits.unpackedBytes);
      throw new Problem("FetchFailed", "the archive is not whole gzip data");
    },
  );
  // The tar reader would undo a second layer by itself, beyond our limit.
  if (tar[0] === 0x1f && tar[1] === 0x8b) throw invalid("it is compressed twice");
  return tar;
}

async function filesIn(tar: Buffer): Promise<[string, Buffer][]> {
  const { Parser } = await import("tar");
  const files: [string, Buffer][] = [];
  return new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    let entries = 0;
    const refuse = (problem: Problem): void => {
      reject(problem);
      parser.abort(problem);
    };
    parser.on("entry", (entry: ReadEntry) => {
      if (++entries > helmLimits.files)
        return refuse(new Problem("LimitExceeded", `the chart has more than ${helmLimits.files} files`));
      if (entry.type === "Directory") return void entry.resume();
      if (!/^(Old|Contiguous)?File$/.test(entry.type)) return refuse(invalid("it holds a link or a special file"));
      const chunks: Buffer[] = [];
      entry.on("end", () => files.push([entry.path, Buffer.concat(chunks)]));
      entry.on("data", (chunk: Buffer) => chunks.push(chunk));
    });
    parser.on("error", () => reject(invalid("it is not a whole tar file")));
    parser.on("end", () => resolve(files));
    parser.end(tar);
  });
}

function invalid(why: string): Problem {
  return new Problem("InvalidChart", `the archive is not a chart: ${why}; package it again with helm package`);
}
