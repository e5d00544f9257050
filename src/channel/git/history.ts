import type { Snapshot } from "../source.ts";
import type { GitCommit } from "./commit.ts";

export type DatedCommit = GitCommit & { readonly committedAt: number };

/** The commits from `start` back to `base`, newest first and without `base`. */
export interface CommitRange {
  readonly commits: readonly DatedCommit[];
  /** `start` descends from `base`. */
  readonly reachesBase: boolean;
  /** There may be more. */
  readonly isCut: boolean;
}

export type OpenRevision = (revision: string) => Promise<Snapshot>;

/** Each may cost a fetch. */
const longestRange = 20;

/** Undefined for the files of anything but a commit. */
export async function readCommit(id: string, open: OpenRevision): Promise<DatedCommit | undefined> {
  const { commit } = await open(id);
  return commit?.committedAt === undefined ? undefined : { ...commit, committedAt: commit.committedAt };
}

/** Commits are fetched without their history, so the search ends at any that is dated before `base`. */
export async function commitsSince(base: DatedCommit, start: DatedCommit, open: OpenRevision): Promise<CommitRange> {
  const commits = [start];
  const seen = new Set([start.id, ...base.parents]);
  let isCut = false;
  for (const { parents } of commits) {
    for (const id of parents.filter((each) => !seen.has(each))) {
      seen.add(id);
      if (id === base.id) continue;
      const parent = commits.length < longestRange ? await readCommit(id, open).catch(() => undefined) : undefined;
      if (!parent) isCut = true;
      else if (parent.committedAt >= base.committedAt) commits.push(parent);
    }
  }
  return { commits, reachesBase: seen.has(base.id), isCut };
}
