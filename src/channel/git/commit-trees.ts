import { RecentlyUsed } from "../../api/collections.ts";
import type { TreeEntry } from "../../manifest/tree.ts";
import type { Snapshot } from "../source.ts";
import { type GitObject, parseTree, timeOfCommit, treeOfCommit } from "./objects.ts";

const cachedEntries = 50_000;
/** Each commit leaves old versions of folders behind, which would otherwise fill the cache of even a small repository. */
const commitsBetweenClearings = 16;

/** Presents commits as file trees. Folders are parsed once, however many commits and Subscriptions share them. */
export class CommitTrees {
  readonly #read: (id: string) => GitObject | Promise<GitObject>;
  readonly #folders = new RecentlyUsed<string, TreeEntry[]>(cachedEntries, (entries) => entries.length + 1);
  readonly #opened = new Set<string>();

  constructor(read: (id: string) => GitObject | Promise<GitObject>) {
    this.#read = read;
  }

  async list(tree: string): Promise<TreeEntry[]> {
    const object = this.#folders.get(tree) ? undefined : await this.#read(tree);
    // Looked up again, since others who asked at the same moment may have parsed it by now.
    const entries = this.#folders.get(tree) ?? parseTree(object as GitObject);
    this.#folders.set(tree, entries);
    return entries;
  }

  async open(commit: string): Promise<Snapshot> {
    const object = await this.#read(commit);
    if (this.#opened.add(commit).size > commitsBetweenClearings) {
      this.#opened.clear();
      this.#folders.clear();
    }
    return {
      committedAt: timeOfCommit(object),
      commitObject: object.data,
      root: { name: "", type: "folder", id: treeOfCommit(object) },
      list: ({ id }) => this.list(id),
      read: async ({ id }, limit) => {
        const { data } = await this.#read(id);
        return data.length > limit ? undefined : data;
      },
    };
  }
}
