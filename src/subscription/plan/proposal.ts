import { realpathSync } from "node:fs";
import { basename } from "node:path";
import type { Channel } from "../../api/channel.ts";
import { toJson } from "../../api/json.ts";
import { Problem } from "../../api/problem.ts";
import { addressIn, repositoryOf } from "../../channel/address.ts";
import { FolderTree } from "../../channel/local/folder-tree.ts";
import type { Route } from "../../channel/route.ts";
import type { Selector, Source } from "../../channel/source.ts";
import type { Sources } from "../../channel/sources.ts";
import type { UpstreamOptions } from "../source/upstream.ts";

/** What to plan for. With neither field, it is what each Subscription follows. */
export interface Proposal {
  /** A branch, tag or commit. */
  readonly ref?: string;
  /** A working folder, which stands for the root of the repository. */
  readonly dir?: string;
}

export const workingFiles = "working files";

export function repositoryIn(channel: Channel | undefined): string | undefined {
  const address = channel && addressIn(channel.spec.pathname);
  return address ? repositoryOf(address) : channel?.spec.pathname.trim().replace(/\/$/, "");
}

/** Sources in which those who follow one of `selectors` find the proposal. Peers then see the same commit, as they would. */
export function proposing(
  sources: Sources,
  { ref, dir }: Proposal,
  selectors: readonly Selector[],
): UpstreamOptions["sources"] {
  const followed = new Set(selectors.map((selector) => toJson(selector)));
  const isProposed = (selector: Selector): boolean => followed.has(toJson(selector));
  return {
    references: (onChange) => sources.references(onChange),
    subscribe: (route, subscriber) => sources.subscribe(route, subscriber),
    async route(channel, ...rest): Promise<Route> {
      const repository = repositoryIn(channel) ?? "";
      if (dir) return { type: "Git", key: repository, repository, connect: () => folderSource(dir, isProposed) };
      const route = await sources.route(channel, ...rest);
      const { select } = route;
      if (ref && select) return { ...route, select: (selector) => select(isProposed(selector) ? { ref } : selector) };
      return ref ? { ...route, connect: () => atRef(route.connect(), ref, isProposed) } : route;
    },
  };
}

function atRef(source: Source, ref: string, isProposed: (selector: Selector) => boolean): Source {
  return {
    async check() {
      const catalog = await source.check();
      return {
        digest: catalog.digest,
        resolve: (selector) => catalog.resolve(isProposed(selector) ? { ref } : selector),
      };
    },
    open: (revision, inUse) => source.open(revision, inUse),
    close: (discard) => source.close(discard),
  };
}

function folderSource(dir: string, isProposed: (selector: Selector) => boolean): Source {
  const tree = new FolderTree(realpathSync(dir));
  const elsewhere = new Problem("RevisionNotFound", "only the working files are read");
  return {
    check: async () => ({
      digest: workingFiles,
      resolve(selector) {
        if (!isProposed(selector)) throw elsewhere;
        return workingFiles;
      },
    }),
    open: (revision) => (revision === workingFiles ? Promise.resolve(tree) : Promise.reject(elsewhere)),
    close: async () => {},
  };
}

/** Which of the repositories a working folder is a copy of: by its remotes, else by its name, else the only one. */
export async function repositoryOfFolder(dir: string, repositories: ReadonlySet<string>): Promise<string | undefined> {
  const [{ listRemotes }, fs] = await Promise.all([import("isomorphic-git"), import("node:fs")]);
  const remotes = await listRemotes({ fs, dir }).catch(() => []);
  const known = [realpathSync(dir), ...remotes.map(({ url }) => url)]
    .flatMap((text) => addressIn(text) ?? [])
    .map(repositoryOf);
  const all = [...repositories];
  const named = all.filter((repository) => basename(repository) === basename(realpathSync(dir)).toLowerCase());
  const [only, other] = remotes.length > 0 ? [] : named.length > 0 ? named : all;
  return all.find((repository) => known.includes(repository)) ?? (other ? undefined : only);
}
