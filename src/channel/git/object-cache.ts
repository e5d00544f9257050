import { randomUUID } from "node:crypto";
import { createWriteStream, rmSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { mebibyte } from "../../api/quantity.ts";
import { pacer } from "../../kube/concurrency.ts";
import { inMebibytes } from "../../manifest/limits.ts";
import { bounded } from "../network/limits.ts";
import { parseCommit } from "./commit.ts";
import { CommitTrees } from "./commit-trees.ts";
import { gitLimits, overLimit } from "./limits.ts";
import type { GitObject, ObjectType } from "./objects.ts";
import { encodePack, PackFile } from "./pack-file.ts";
import { PackSet } from "./pack-set.ts";

const maxPacks = 32;
const slackBytes = 64 * mebibyte;
const commitsOffered = 8;

/** One repository's fetched objects, as packs in a folder that may be lost at any time. Calls that write must not overlap. */
export class ObjectCache {
  readonly #folder: string;
  readonly trees = new CommitTrees((id) => this.read(id));
  #packs = new PackSet();
  /** Commits and trees of which every folder is known to be present. */
  #complete = new Set<string>();
  #sequence = 0;
  #isDamaged = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Indexes the packs that an earlier run left. Anything that fails its checks is removed, to be fetched again. */
  async load(): Promise<void> {
    for (const name of (await readdir(this.#folder).catch(() => [])).sort()) {
      this.#sequence = Math.max(this.#sequence, Number.parseInt(name, 10) || 0);
      const path = join(this.#folder, name);
      const isUsable =
        name.endsWith(".pack") &&
        (await this.#indexPack(path, this.#packs).then(
          () => true,
          () => false,
        ));
      if (!isUsable) await rm(path, { force: true, recursive: true }).catch(() => {});
    }
  }

  read(id: string): GitObject {
    try {
      return this.#packs.read(id);
    } catch (error) {
      this.#isDamaged ||= this.#packs.has(id);
      throw error;
    }
  }

  has(id: string): boolean {
    return this.#packs.has(id);
  }

  /** Undefined for an object that is not here. */
  typeOf(id: string): ObjectType | undefined {
    return this.#packs.has(id) ? this.read(id).type : undefined;
  }

  /** Answers from memory, so the caller needs no lock. */
  isKnownComplete(commit: string): boolean {
    return !this.#isDamaged && this.#complete.has(commit);
  }

  /** A commit counts as cached when all its folders are. A file that is not is fetched when it is read. */
  async hasCommit(commit: string): Promise<boolean> {
    if (this.#isDamaged) this.close(true);
    if (this.#complete.has(commit)) return true;
    if (this.typeOf(commit) !== "commit") return false;
    const found = new Set<string>();
    if (!(await this.#collectReachable(commit, found, this.#complete, false))) return false;
    for (const id of found) this.#complete.add(id);
    return true;
  }

  /** Recent commits that a server may leave out of its next pack. */
  async haves(): Promise<string[]> {
    const complete: string[] = [];
    for (const commit of this.#packs.commits.slice(-commitsOffered))
      if (await this.hasCommit(commit)) complete.unshift(commit);
    return complete;
  }

  /** Returns the commits in the pack. */
  async add(pack: AsyncIterable<Buffer>): Promise<string[]> {
    const excess = (): Error => overLimit(`the commit's pack is larger than ${inMebibytes(gitLimits.packBytes)}`);
    return this.#indexPack(await this.#store(bounded(pack, gitLimits.packBytes, excess)), this.#packs);
  }

  /** Once the packs have piled up, replaces them with one that holds just the given commits. */
  async trim(keep: ReadonlySet<string>): Promise<void> {
    const [first, ...later] = this.#packs.packs;
    const growth = later.reduce((sum, { size }) => sum + size, 0);
    if (!first || (later.length < maxPacks && growth < first.size + slackBytes)) return;

    const ids = new Set<string>();
    for (const commit of keep) if (await this.hasCommit(commit)) await this.#collectReachable(commit, ids, ids, true);
    const packs = new PackSet();
    await this.#indexPack(await this.#store(encodePack([...ids], (id) => this.read(id))), packs);
    this.close(true);
    this.#packs = packs;
  }

  close(discard: boolean): void {
    if (discard) for (const { path } of this.#packs.packs) rmSync(path, { force: true });
    this.#packs.close();
    this.#complete = new Set();
    this.#isDamaged = false;
  }

  /** Adds what a commit reaches to `found`, without entering trees in `known`. False if a folder is missing. */
  async #collectReachable(
    commit: string,
    found: Set<string>,
    known: ReadonlySet<string>,
    withFiles: boolean,
  ): Promise<boolean> {
    const pace = pacer();
    const folders = [parseCommit(commit, this.read(commit)).root];
    found.add(commit);
    for (let folder = folders.pop(); folder; folder = folders.pop()) {
      if (known.has(folder.id) || found.has(folder.id)) continue;
      if (!this.#packs.has(folder.id)) return false;
      found.add(folder.id);
      for (const entry of await this.trees.list(folder)) {
        if (entry.type === "folder") folders.push(entry);
        else if (withFiles && entry.type !== "submodule" && this.#packs.has(entry.id)) found.add(entry.id);
      }
      await pace();
    }
    return true;
  }

  async #store(bytes: AsyncIterable<Buffer>): Promise<string> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const path = join(this.#folder, `${String(++this.#sequence).padStart(10, "0")}-${randomUUID()}`);
    try {
      await pipeline(bytes, createWriteStream(path));
      await rename(path, `${path}.pack`);
      return `${path}.pack`;
    } finally {
      await rm(path, { force: true });
    }
  }

  async #indexPack(path: string, packs: PackSet): Promise<string[]> {
    const pack = new PackFile(path);
    try {
      return await packs.add(pack);
    } catch (error) {
      pack.close();
      await rm(path, { force: true });
      throw error;
    }
  }
}
