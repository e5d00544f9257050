import fs, { realpathSync } from "node:fs";
import { basename } from "node:path";
import { listRemotes } from "isomorphic-git";
import type { Channel } from "../../api/channel.ts";
import { addressIn, repositoryOf } from "../../channel/address.ts";
import { FolderTree } from "../../channel/local/folder-tree.ts";
import type { FileTree } from "../../manifest/tree.ts";
import { Clone } from "./clone.ts";

/** What to plan for. With neither field, it is what each Subscription follows. */
export interface Proposal {
  /** A branch, tag or commit. */
  readonly ref?: string;
  /** A working folder, which stands for the root of the repository. */
  readonly dir?: string;
}

/** A revision that is read from this machine. */
export interface LocalRevision {
  readonly revision: string;
  readonly tree: FileTree;
}

export function workingFilesIn(dir: string): LocalRevision {
  return { revision: "working files", tree: new FolderTree(realpathSync(dir)) };
}

export function repositoryIn(channel: Channel | undefined): string | undefined {
  const address = channel && addressIn(channel.spec.pathname);
  return address ? repositoryOf(address) : channel?.spec.pathname.trim().replace(/\/$/, "");
}

/** Which of the repositories a working folder is a copy of: by its remotes, else by its name, else the only one. */
export async function repositoryOfFolder(dir: string, repositories: ReadonlySet<string>): Promise<string | undefined> {
  const remotes = await listRemotes({ fs, dir, gitdir: Clone.at(dir)?.gitFolder }).catch(() => []);
  const known = [realpathSync(dir), ...remotes.map(({ url }) => url)]
    .flatMap((text) => addressIn(text) ?? [])
    .map(repositoryOf);
  const all = [...repositories];
  const named = all.filter((repository) => basename(repository) === basename(realpathSync(dir)).toLowerCase());
  const [only, other] = remotes.length > 0 ? [] : named.length > 0 ? named : all;
  return all.find((repository) => known.includes(repository)) ?? (other ? undefined : only);
}
