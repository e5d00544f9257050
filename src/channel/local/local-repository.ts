import fs from "node:fs";
import { join } from "node:path";
import { listBranches, listTags, readCommit, readObject, resolveRef } from "isomorphic-git";
import { messageOf, Problem } from "../../api/problem.ts";
import { CommitTrees } from "../git/commit-trees.ts";
import type { GitObject, ObjectType } from "../git/objects.ts";
import { catalogOf } from "../git/refs.ts";
import type { Catalog, Snapshot } from "../source.ts";

/** The Git folder of a bare or working repository. Undefined for a plain folder. */
export function gitFolderOf(path: string): string | undefined {
  const dotGit = fs.lstatSync(join(path, ".git"), { throwIfNoEntry: false });
  if (dotGit?.isDirectory()) return join(path, ".git");
  if (dotGit)
    throw new Problem("InvalidChannel", `${path} is a linked worktree or a submodule; name its main repository`);
  return ["HEAD", "objects", "refs"].every((name) => fs.existsSync(join(path, name))) ? path : undefined;
}

/** A repository on this machine, read in place. Only commits count, never the working tree. */
export class LocalRepository {
  readonly #repository: { fs: typeof fs; gitdir: string; cache: object };
  readonly #trees = new CommitTrees((id) => this.#read(id));

  constructor(gitdir: string) {
    this.#repository = { fs, gitdir, cache: {} };
  }

  async check(): Promise<Catalog> {
    // The cache holds whole packs, including those that `git gc` has since removed.
    const repository = Object.assign(this.#repository, { cache: {} });
    const refs = new Map<string, string>();
    const tagObjects = new Map<string, string>();
    const branches = (await listBranches(repository)).map((name) => `refs/heads/${name}`);
    const tags = (await listTags(repository)).map((name) => `refs/tags/${name}`);
    for (const ref of ["HEAD", ...branches, ...tags]) {
      // A ref can be unborn or half written, and a tag can name something other than a commit.
      const oid = await resolveRef({ ...repository, ref }).catch(() => undefined);
      if (!oid || ref.endsWith(".lock")) continue;
      const commit = ref.startsWith("refs/tags/")
        ? (await readCommit({ ...repository, oid }).catch(() => undefined))?.oid
        : oid;
      if (commit) refs.set(ref, commit);
      if (commit && commit !== oid) tagObjects.set(ref, oid);
    }
    return catalogOf(refs, tagObjects);
  }

  open(commit: string): Promise<Snapshot> {
    return this.#trees.open(commit);
  }

  async readTag(id: string): Promise<Buffer> {
    return (await this.#read(id)).data;
  }

  async #read(oid: string): Promise<GitObject> {
    try {
      const { type, object } = await readObject({ ...this.#repository, oid, format: "content" });
      return { type: type as ObjectType, data: Buffer.from(object as Uint8Array) };
    } catch (error) {
      throw new Problem("FetchFailed", `cannot read ${this.#repository.gitdir}: ${messageOf(error)}`, { cause: error });
    }
  }
}
