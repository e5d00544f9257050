import fs from "node:fs";
import { join, resolve } from "node:path";
import { expandOid, expandRef, isDescendent, readCommit, resolveRef } from "isomorphic-git";
import { cached } from "../../api/collections.ts";
import { LocalRepository } from "../../channel/local/local-repository.ts";
import type { Selector, Snapshot } from "../../channel/source.ts";

/** How many commits are searched for an ancestor. */
const maxAncestors = 5000;

/** The commits that a working copy has, which can be read with no credentials. */
export class Clone {
  readonly #git: { fs: typeof fs; gitdir: string; cache: object };
  /** Where HEAD is. In a linked worktree, that is apart from the rest. */
  readonly #ownFolder: string;
  readonly #repository: LocalRepository;
  readonly #ancestry = new Map<string, Promise<boolean | undefined>>();

  private constructor(ownFolder: string) {
    const gitdir = resolve(ownFolder, textOf(join(ownFolder, "commondir")) ?? ".");
    this.#ownFolder = ownFolder;
    this.#git = { fs, gitdir, cache: {} };
    this.#repository = new LocalRepository(gitdir);
  }

  /** Undefined unless the folder is the root of a working copy. */
  static at(dir: string): Clone | undefined {
    const dotGit = join(dir, ".git");
    if (!fs.existsSync(dotGit)) return undefined;
    return new Clone(resolve(dir, textOf(dotGit)?.replace(/^gitdir: /, "") ?? ".git"));
  }

  get gitFolder(): string {
    return this.#git.gitdir;
  }

  open(commit: string): Promise<Snapshot> {
    return this.#repository.open(commit);
  }

  /** A branch, a tag or a commit, with any `~N` or `^`. A branch that only `origin` has counts, as in a CI checkout. */
  async find(revision: string): Promise<{ commit: string; branch?: string } | undefined> {
    const [, name = "", steps = ""] = /^(.*?)((?:~\d*|\^)*)$/s.exec(revision) ?? [];
    const found = (await this.#named(name)) ?? (await this.#named(`origin/${name}`));
    let commit = found && (await this.#read(found.id));
    for (const step of steps.match(/~\d*|\^/g) ?? [])
      for (let left = Number(step.slice(1) || 1); commit && left > 0; left--) commit = await this.#read(commit.parent);
    return commit && { commit: commit.id, branch: found?.branch };
  }

  /** Whether `ancestor` is `revision` or in its history. Undefined if that history is too shallow or too long to tell. */
  async contains(revision: string, ancestor: string): Promise<boolean | undefined> {
    const oid = (await this.find(revision))?.commit;
    if (!oid) return undefined;
    if (oid === ancestor) return true;
    const found = await cached(this.#ancestry, `${oid} ${ancestor}`, () =>
      isDescendent({ ...this.#git, oid, ancestor, depth: maxAncestors }).catch(() => undefined),
    );
    return found || (fs.existsSync(join(this.gitFolder, "shallow")) ? undefined : found);
  }

  /** The commit that a Subscription would read, as far as this clone knows. */
  async commitFor(selector: Selector): Promise<string | undefined> {
    const { commit, tag, semver, branch } = selector;
    const fetched = branch && !commit && !tag && !semver ? await this.#named(`origin/${branch}`) : undefined;
    try {
      return (await this.#read(fetched?.id ?? (await this.#repository.check()).resolve(selector)))?.id;
    } catch {
      // The Channel is asked instead, and says what is wrong.
      return undefined;
    }
  }

  async #named(name: string): Promise<{ id: string; branch?: string } | undefined> {
    const stated = name === "HEAD" ? (textOf(join(this.#ownFolder, "HEAD"))?.replace(/^ref: /, "") ?? name) : name;
    try {
      const ref = await expandRef({ ...this.#git, ref: stated });
      const branch = name === "HEAD" ? undefined : /^refs\/(?:heads|remotes\/[^/]+)\/(?!HEAD$)(.+)$/.exec(ref)?.[1];
      return { id: await resolveRef({ ...this.#git, ref }), branch };
    } catch {
      const id = /^[0-9a-f]{4,40}$/.test(name) && (await expandOid({ ...this.#git, oid: name }).catch(() => undefined));
      return id ? { id } : undefined;
    }
  }

  /** It follows an annotated tag. Undefined for a commit that a shallow clone lacks. */
  async #read(oid: string | undefined): Promise<{ id: string; parent: string | undefined } | undefined> {
    const found = oid ? await readCommit({ ...this.#git, oid }).catch(() => undefined) : undefined;
    return found && { id: found.oid, parent: found.commit.parent[0] };
  }
}

function textOf(file: string): string | undefined {
  return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(file, "utf8").trim() : undefined;
}
