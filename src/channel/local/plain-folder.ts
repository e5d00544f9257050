import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { Problem } from "../../api/problem.ts";
import { pacer } from "../../kube/concurrency.ts";
import { limits } from "../../manifest/limits.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { Catalog, Selector } from "../source.ts";
import { FolderTree } from "./folder-tree.ts";

/** An editor empties a file before it fills it, and an empty file would prune. So a folder must have been unchanged this long. */
const quietMilliseconds = 150;
const maxAttempts = 40;

/** A folder with no history. Its revision is a hash of its files' names, sizes and times. */
export class PlainFolder {
  readonly #path: string;
  #latest: { revision: string; tree: FileTree } | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  async check(): Promise<Catalog> {
    for (let attempt = 0; attempt < maxAttempts; attempt++) {
      const tree = new FolderTree(this.#path);
      const { revision, changedAt } = await fingerprint(tree);
      if (Math.abs(Date.now() - changedAt) >= quietMilliseconds) {
        this.#latest = { revision, tree };
        return { digest: revision, resolve: (selector) => this.#resolve(selector, revision) };
      }
      await setTimeout(quietMilliseconds);
    }
    throw new Problem("FetchFailed", `${this.#path} keeps changing; it is read once it has been still for a moment`);
  }

  async open(revision: string): Promise<FileTree> {
    if (this.#latest?.revision === revision) return this.#latest.tree;
    throw new Problem("FetchFailed", `${this.#path} has changed, and a plain folder keeps no history`);
  }

  /** To ignore a pin would apply files that it was meant to hold back. */
  #resolve({ commit, tag, semver }: Selector, revision: string): string {
    if (!(commit || tag || semver)) return revision;
    throw new Problem("RevisionNotFound", `${this.#path} is a plain folder, with no tags or commits to choose from`);
  }
}

async function fingerprint(tree: FolderTree): Promise<{ revision: string; changedAt: number }> {
  const pace = pacer();
  const hash = createHash("sha256");
  const entries = [tree.root];
  let changedAt = 0;
  for (const entry of entries) {
    changedAt = Math.max(changedAt, entry.changedAt);
    if (entry.type === "folder") for (const child of await tree.list(entry)) entries.push(child);
    else hash.update(`${entry.id}\0`);
    if (entries.length > limits.paths) {
      throw new Problem(
        "LimitExceeded",
        `${tree.root.path} holds more than ${limits.paths} files; name a smaller folder`,
      );
    }
    await pace();
  }
  return { revision: `folder-${hash.digest("hex").slice(0, 12)}`, changedAt };
}
