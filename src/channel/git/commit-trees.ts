import { cached, RecentlyUsed } from "../../api/collections.ts";
import type { TreeEntry } from "../../manifest/tree.ts";
import type { Snapshot } from "../source.ts";
import { type GitCommit, parseCommit } from "./commit.ts";
import type { GitObject } from "./objects.ts";
import { type ParsedTree, parseTree } from "./tree.ts";

const cachedEntries = 50_000;
/** Each commit leaves old versions of folders behind, which would otherwise fill the cache of even a small repository. */
const commitsBetweenClearings = 16;
/** A folder with fewer entries is parsed in no time. */
const largeFolder = 200;

/** Presents commits as file trees. Folders are parsed once, however many commits and Subscriptions share them. */
export class CommitTrees {
  readonly #read: (id: string) => GitObject | Promise<GitObject>;
  readonly #folders = new RecentlyUsed<string, readonly TreeEntry[]>(cachedEntries, (entries) => entries.length + 1);
  /** The last version of each large folder, by its name. */
  readonly #earlier = new RecentlyUsed<string, ParsedTree>(cachedEntries, ({ entries }) => entries.length);
  readonly #opened = new Map<string, GitCommit>();
  readonly #reading = new Map<string, Promise<GitObject>>();

  constructor(read: (id: string) => GitObject | Promise<GitObject>) {
    this.#read = read;
  }

  async list({ id, name }: TreeEntry): Promise<readonly TreeEntry[]> {
    const object = this.#folders.get(id) ? undefined : await this.#readOnce(id);
    // Looked up again, since others who asked at the same moment may have parsed it by now.
    const entries = this.#folders.get(id) ?? this.#parse(name, object as GitObject);
    this.#folders.set(id, entries);
    return entries;
  }

  async open(id: string): Promise<Snapshot> {
    const object = this.#opened.has(id) ? undefined : await this.#readOnce(id);
    const commit = cached(this.#opened, id, () => parseCommit(id, object as GitObject));
    if (this.#opened.size > commitsBetweenClearings) {
      this.#opened.clear();
      this.#folders.clear();
    }
    return {
      commit,
      root: commit.root,
      list: (folder) => this.list(folder),
      read: async (file, limit) => {
        const { data } = await this.#read(file.id);
        return data.length > limit ? undefined : data;
      },
    };
  }

  /** Every Subscription that a commit wakes asks for it, and for its root, at the same moment. */
  #readOnce(id: string): Promise<GitObject> {
    const read = async (): Promise<GitObject> => this.#read(id);
    return cached(this.#reading, id, () => read().finally(() => this.#reading.delete(id)));
  }

  #parse(name: string, object: GitObject): readonly TreeEntry[] {
    const tree = parseTree(object, this.#earlier.get(name));
    if (tree.entries.length >= largeFolder) this.#earlier.set(name, tree);
    return tree.entries;
  }
}
