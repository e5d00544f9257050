import { createHash } from "node:crypto";
import { digestOf } from "../../api/json.ts";
import { limits } from "../../manifest/limits.ts";
import type { FileTree, TreeEntry } from "../../manifest/tree.ts";

/** A file or folder in memory. Its id is a hash of its content. */
export interface Unpacked extends TreeEntry {
  readonly size: number;
  readonly bytes?: Buffer;
  readonly children?: readonly Unpacked[];
}

/** A file, or a symlink with its target as the bytes. */
export interface PackedFile {
  readonly path: string;
  readonly bytes: Buffer;
  readonly isSymlink?: boolean;
  readonly isManifest?: boolean;
}

/** Makes the error for content that cannot be used, in the words of the source that it came from. */
export type Refuse = (why: string) => Error;

type Folder = Map<string, Folder | PackedFile>;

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

export function partsOf(path: string, refuse: Refuse): string[] {
  const parts = path.split(/[/\\]/).filter((part) => part !== "" && part !== ".");
  if (parts.length > 0 && !path.startsWith("/") && !parts.includes("..") && parts.length <= limits.nesting + 1)
    return parts;
  throw refuse("a path leads out of it, or nests too deep");
}

/** Of two files with one path, the later counts. */
export function folderOfFiles(name: string, files: readonly PackedFile[], refuse: Refuse): Unpacked {
  const root: Folder = new Map();
  for (const file of files) {
    const parts = partsOf(file.path, refuse);
    const fileName = parts.pop() as string;
    let folder = root;
    for (const part of parts) {
      const child = folder.get(part) ?? new Map();
      if (!(child instanceof Map)) throw refuse(`a file and a folder have one name, "${part}"`);
      folder.set(part, child);
      folder = child;
    }
    if (folder.get(fileName) instanceof Map) throw refuse(`a file and a folder have one name, "${fileName}"`);
    folder.set(fileName, file);
  }
  return entryOf(name, root);
}

function entryOf(name: string, content: Folder | PackedFile): Unpacked {
  if (content instanceof Map)
    return folderOf(
      name,
      Array.from(content, ([childName, child]) => entryOf(childName, child)),
    );
  const { bytes, isSymlink, isManifest } = content;
  return { name, type: isSymlink ? "symlink" : "file", id: sha256(bytes), bytes, size: bytes.length, isManifest };
}
