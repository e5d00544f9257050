import { Semaphore } from "../../kube/concurrency.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { InUse } from "../source.ts";
import type { FileCache } from "./file-cache.ts";
import { treeOf, type Unpacked } from "./memory-tree.ts";

export interface RevisionCacheOptions {
  readonly files: FileCache;
  /** Unpacks a revision from `files`, and downloads what they lack. */
  load(revision: string): Promise<Unpacked>;
  /** The names in `files` that a revision needs. */
  namesOf(revision: string): Promise<readonly string[]>;
  /** Whether the revisions in use stay unpacked in memory. */
  readonly keepsUnpacked: boolean;
}

/** Opens the revisions of a source that is made of downloads, one at a time, and drops what none in use needs. */
export class RevisionCache {
  readonly #options: RevisionCacheOptions;
  readonly #lock = new Semaphore(1);
  readonly #unpacked = new Map<string, Unpacked>();

  constructor(options: RevisionCacheOptions) {
    this.#options = options;
  }

  open(revision: string, inUse: InUse): Promise<FileTree> {
    return this.#lock.run(async () => {
      const known = this.#unpacked.get(revision);
      if (known) return treeOf(known);
      const root = await this.#options.load(revision);
      if (this.#options.keepsUnpacked) this.#unpacked.set(revision, root);
      await this.#keepOnly(new Set([revision, ...inUse()]));
      return treeOf(root);
    });
  }

  async close(discard: boolean): Promise<void> {
    await this.#lock.run(async () => discard && this.#options.files.discard());
  }

  async #keepOnly(revisions: ReadonlySet<string>): Promise<void> {
    const { files, namesOf } = this.#options;
    for (const revision of this.#unpacked.keys()) if (!revisions.has(revision)) this.#unpacked.delete(revision);
    await files.keepOnly((await Promise.all([...revisions].map(namesOf))).flat());
  }
}
