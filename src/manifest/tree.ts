export interface TreeEntry {
  readonly name: string;
  readonly type: "file" | "folder" | "symlink" | "submodule";
  /** Equal ids of two files mean equal content, so an id can key a cache. */
  readonly id: string;
  /** A file that is read as manifests whatever its name ends in. */
  readonly isManifest?: boolean;
}

/** A read-only view of files: one Git commit, or a folder on disk. */
export interface FileTree {
  readonly root: TreeEntry;
  list(folder: TreeEntry): Promise<readonly TreeEntry[]>;
  /** A file's bytes or a symlink's target. Undefined when there are more than `limit` bytes. */
  read(entry: TreeEntry, limit: number): Promise<Uint8Array | undefined>;
  /** Says that these files are about to be read, so that any which must be fetched come in one request. */
  prefetch?(files: readonly TreeEntry[]): Promise<void>;
}

/** An entry, with its path from the root after every symlink has been followed. */
export interface ResolvedEntry {
  readonly path: string;
  readonly entry: TreeEntry;
}

export type Resolution = ResolvedEntry | { readonly failure: "missing" | "outside" | "loop" | "submodule" };

const maxSymlinks = 40;

export function childPath(folder: string, name: string): string {
  return folder ? `${folder}/${name}` : name;
}

/** Finds a path, following symlinks as long as they stay inside the tree. */
export async function resolvePath(tree: FileTree, path: string): Promise<Resolution> {
  const ancestors: TreeEntry[] = [];
  const remaining = path.split("/");
  let links = 0;
  for (let name = remaining.shift(); name !== undefined; name = remaining.shift()) {
    if (name === "" || name === ".") continue;
    if (name === "..") {
      if (!ancestors.pop()) return { failure: "outside" };
      continue;
    }
    const folder = ancestors.at(-1) ?? tree.root;
    if (folder.type === "submodule") return { failure: "submodule" };
    const entry = folder.type === "folder" && (await tree.list(folder)).find((child) => child.name === name);
    if (!entry) return { failure: "missing" };
    if (entry.type !== "symlink") {
      ancestors.push(entry);
      continue;
    }
    if (++links > maxSymlinks) return { failure: "loop" };
    const target = await tree.read(entry, 4096);
    const text = target && Buffer.from(target).toString();
    if (!text || text.startsWith("/")) return { failure: "outside" };
    remaining.unshift(...text.split("/"));
  }
  return { path: ancestors.map(({ name }) => name).join("/"), entry: ancestors.at(-1) ?? tree.root };
}
