import {
  type BigIntStats,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
} from "node:fs";
import { join } from "node:path";
import { messageOf, Problem } from "../../api/problem.ts";
import type { FileTree, TreeEntry } from "../../manifest/tree.ts";

export interface FolderEntry extends TreeEntry {
  readonly path: string;
  readonly changedAt: number;
}

/** A folder on disk. Each folder is listed once, and a file that has changed since is refused rather than mixed in. */
export class FolderTree implements FileTree {
  readonly root: FolderEntry;
  readonly #listings = new Map<string, FolderEntry[]>();

  constructor(path: string) {
    this.root = readable(() => entryAt(path, "", lstatSync(path, { bigint: true })));
  }

  async list(folder: TreeEntry): Promise<FolderEntry[]> {
    const { path } = folder as FolderEntry;
    const entries = this.#listings.get(path) ?? readable(() => listFolder(path));
    this.#listings.set(path, entries);
    return entries;
  }

  async read(entry: TreeEntry, limit: number): Promise<Uint8Array | undefined> {
    const { path } = entry as FolderEntry;
    return readable(() => {
      if (entry.type === "symlink") return readlinkSync(path, "buffer");
      const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      try {
        if (fstatSync(descriptor).size > limit) return undefined;
        const bytes = readFileSync(descriptor);
        if (idOf(path, fstatSync(descriptor, { bigint: true })) !== entry.id)
          throw new Error(`${path} is being changed`);
        return bytes;
      } finally {
        closeSync(descriptor);
      }
    });
  }
}

function listFolder(folder: string): FolderEntry[] {
  return readdirSync(folder)
    .filter((name) => name !== ".git")
    .sort()
    .flatMap((name) => {
      const stats = lstatSync(join(folder, name), { bigint: true });
      const isSpecial = !stats.isFile() && !stats.isDirectory() && !stats.isSymbolicLink();
      return isSpecial ? [] : [entryAt(join(folder, name), name, stats)];
    });
}

function entryAt(path: string, name: string, stats: BigIntStats): FolderEntry {
  const type = stats.isDirectory() ? "folder" : stats.isSymbolicLink() ? "symlink" : "file";
  return { name, type, path, id: idOf(path, stats), changedAt: Number(stats.ctimeMs) };
}

function idOf(path: string, { ino, size, ctimeNs }: BigIntStats): string {
  return `${ino} ${size} ${ctimeNs} ${path}`;
}

function readable<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Problem("FetchFailed", `cannot read the folder: ${messageOf(error)}`, { cause: error });
  }
}
