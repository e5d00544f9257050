import { groupBy } from "../../api/collections.ts";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import { mebibyte } from "../../api/quantity.ts";
import { childPath, type FileTree, type TreeEntry } from "../../manifest/tree.ts";
import type { Address, RemoteAddress } from "../address.ts";
import { parseGitmodules, submoduleAddress } from "./gitmodules.ts";
import { gitLimits } from "./limits.ts";

export type OpenSubmodule = (address: RemoteAddress, commit: string) => Promise<FileTree>;

/** One repository's commit within the whole tree. */
interface Module {
  readonly tree: FileTree;
  readonly address: Address;
  /** From the root of the whole tree. */
  readonly path: string;
  readonly depth: number;
  urls?: Promise<Map<string, string>>;
}

interface Position {
  readonly module: Module;
  /** From the module's root. */
  readonly path: string;
  readonly entry: TreeEntry;
}

/** An entry of the outer repository has no `module`, so it is the same for every reader of that commit. */
type PositionedEntry = TreeEntry & { readonly position?: Omit<Position, "module"> & { readonly module?: Module } };

/** The outer repository's converted listings. A thousand Subscriptions list the root at once, and must share one. */
export type ListingCache = WeakMap<readonly TreeEntry[], { path: string; entries: PositionedEntry[] }>;

function withPositions(
  listing: readonly TreeEntry[],
  path: string,
  module: Module | undefined,
  cache: ListingCache,
): PositionedEntry[] {
  const known = module ? undefined : cache.get(listing);
  if (known?.path === path) return known.entries;
  const entries = listing.map((entry): PositionedEntry => {
    if (!module && entry.type === "file") return entry;
    const type = entry.type === "submodule" ? "folder" : entry.type;
    return { ...entry, type, position: { module, path: childPath(path, entry.name), entry } };
  });
  if (!module) cache.set(listing, { path, entries });
  return entries;
}

/** Shows submodules as folders. One is fetched when it is first listed, and if that fails, so does the listing. */
export function withSubmodules(tree: FileTree, address: Address, open: OpenSubmodule, cache: ListingCache): FileTree {
  const top: Module = { tree, address, path: "", depth: 0 };
  const entered = new Map<string, Promise<Position>>();

  const positionOf = (entry: PositionedEntry): Position | Promise<Position> => {
    const position = { path: "", entry, ...entry.position, module: entry.position?.module ?? top };
    if (position.entry.type !== "submodule") return position;
    const path = childPath(position.module.path, position.path);
    const inside = entered.get(path) ?? enter(position, path, open);
    entered.set(path, inside);
    return inside;
  };
  const treeOf = (file: PositionedEntry): FileTree => (file.position?.module ?? top).tree;
  const ownEntry = (file: PositionedEntry): TreeEntry => file.position?.entry ?? file;

  return {
    root: tree.root,
    async list(folder) {
      const { module, path, entry: own } = await positionOf(folder);
      return withPositions(await module.tree.list(own), path, module === top ? undefined : module, cache);
    },
    read: (file, limit) => treeOf(file).read(ownEntry(file), limit),
    async prefetch(files) {
      for (const [own, group] of groupBy(files, treeOf)) await own.prefetch?.(group.map(ownEntry));
    },
  };
}

async function enter({ module, path, entry }: Position, fullPath: string, open: OpenSubmodule): Promise<Position> {
  try {
    const depth = module.depth + 1;
    if (depth > gitLimits.submoduleDepth)
      throw new Problem("LimitExceeded", `submodules nest more than ${gitLimits.submoduleDepth} deep`);
    module.urls ??= readUrls(module.tree);
    const url = (await module.urls).get(path);
    if (!url) throw new Problem("InvalidSubmodule", ".gitmodules gives no URL for it; add one, or remove the folder");
    const address = submoduleAddress(url, module.address);
    if (!address) throw new Problem("InvalidSubmodule", "its URL in .gitmodules must lead to an HTTP(S) or SSH server");
    const tree = await open(address, entry.id);
    return { module: { tree, address, path: fullPath, depth }, path: "", entry: tree.root };
  } catch (error) {
    // A commit that is missing may yet be pushed, and no poll of the outer repository would show that.
    const { reason } = asProblem(error, "FetchFailed");
    const message = `submodule ${fullPath}: ${messageOf(error)}`;
    throw new Problem(reason === "RevisionNotFound" ? "FetchFailed" : reason, message, { cause: error });
  }
}

async function readUrls(tree: FileTree): Promise<Map<string, string>> {
  const file = (await tree.list(tree.root)).find(({ name, type }) => name === ".gitmodules" && type === "file");
  const bytes = file && (await tree.read(file, mebibyte));
  return parseGitmodules(Buffer.from(bytes ?? []).toString());
}
