import { digestOf } from "../../api/json.ts";
import { Problem } from "../../api/problem.ts";
import type { FileTree } from "../../manifest/tree.ts";
import { type Access, accessFor } from "../access.ts";
import type { Address, RemoteAddress } from "../address.ts";
import { LocalSource } from "../local/local-source.ts";
import type { Meter } from "../metrics.ts";
import { type TagReader, Verifier } from "../signature/verifier.ts";
import type { Catalog, InUse, Selector, Snapshot, Source } from "../source.ts";
import { HttpTransport } from "./http-transport.ts";
import { gitLimits } from "./limits.ts";
import type { GitRepository } from "./refs.ts";
import { RemoteRepository } from "./remote-repository.ts";
import { SshTransport } from "./ssh-transport.ts";
import { type ListingCache, withSubmodules } from "./submodule-tree.ts";

export interface GitSourceOptions {
  readonly address: Address;
  readonly access: Access;
  /** Submodules are cached beside it, in folders whose names start with its own. */
  readonly cacheFolder: string;
  readonly localRoots: readonly string[];
  readonly meterFetch?: Meter;
}

interface Submodule {
  readonly repository: RemoteRepository;
  /** Its commits, by the outer revision that has needed them. */
  readonly commits: Map<string, Set<string>>;
}

const anyTag: Selector = { semver: "*" };

/** What a Git Channel names: a repository or a folder, and the repositories of its submodules. */
export class GitSource implements Source {
  readonly #options: GitSourceOptions;
  readonly #main: GitRepository;
  readonly #verifier: Verifier | undefined;
  readonly #submodules = new Map<string, Submodule>();
  readonly #listings: ListingCache = new WeakMap();
  /** The last check that listed every tag. */
  #withTags: Catalog | undefined;
  /** Once a commit has needed a tag to vouch for it, every check lists the tags, so that a new one is noticed. */
  #needsTags = false;
  #isClosed = false;

  constructor(options: GitSourceOptions) {
    const { address, access, cacheFolder, localRoots } = options;
    this.#options = options;
    this.#main =
      address.type === "local" ? new LocalSource(address.path, localRoots) : this.#connect(address, cacheFolder);
    const tags: TagReader = {
      tagsAt: async (commit) => {
        this.#needsTags = true;
        this.#withTags ??= await this.#main.check([anyTag]);
        return this.#withTags.tagsAt?.(commit) ?? [];
      },
      read: (id) => this.#main.readTag(id),
    };
    this.#verifier = access.signingKeys && new Verifier(access.signingKeys, tags, `${cacheFolder}-${digestOf("tags")}`);
  }

  async check(selectors?: readonly Selector[]): Promise<Catalog> {
    const catalog = await this.#main.check(selectors && this.#needsTags ? [...selectors, anyTag] : selectors);
    this.#withTags = catalog.covers?.(anyTag) === false ? undefined : catalog;
    return catalog;
  }

  async open(revision: string, inUse: InUse): Promise<Snapshot> {
    const snapshot = await this.#main.open(revision, inUse);
    // Submodules need no signature of their own, since this commit pins them.
    await this.#verifier?.check(revision, snapshot, inUse);
    if (this.#submodules.size > 0) await this.#dropSubmodules(new Set([revision, ...inUse()]));
    const tree = withSubmodules(
      snapshot,
      this.#options.address,
      (address, commit) => this.#openSubmodule(revision, address, commit),
      this.#listings,
    );
    return { ...tree, commit: snapshot.commit };
  }

  watch(onChange: () => void): void {
    this.#main.watch?.(onChange);
  }

  cacheFolders(): string[] {
    return [
      this.#options.cacheFolder,
      ...this.#submodules.keys(),
      ...(this.#verifier ? [this.#verifier.proofs.folder] : []),
    ];
  }

  async close(discard: boolean): Promise<void> {
    this.#isClosed = true;
    const all = [this.#main, ...Array.from(this.#submodules.values(), ({ repository }) => repository)];
    await Promise.all(all.map((source) => source.close(discard)));
    if (discard) await this.#verifier?.proofs.discard();
  }

  #connect(target: RemoteAddress, folder: string): RemoteRepository {
    const access = accessFor(target, this.#options.address, this.#options.access);
    const transport = target.type === "ssh" ? new SshTransport(target, access) : new HttpTransport(target.url, access);
    return new RemoteRepository(transport, folder, this.#options.meterFetch);
  }

  async #openSubmodule(revision: string, address: RemoteAddress, commit: string): Promise<FileTree> {
    if (this.#isClosed) throw new Error("the Channel is no longer in use");
    const folder = `${this.#options.cacheFolder}-${digestOf(address)}`;
    if (!this.#submodules.has(folder) && this.#submodules.size >= gitLimits.submodules)
      throw new Problem("LimitExceeded", `more than ${gitLimits.submodules} submodules are in use; subscribe to less`);
    const submodule: Submodule = this.#submodules.get(folder) ?? {
      repository: this.#connect(address, folder),
      commits: new Map(),
    };
    this.#submodules.set(folder, submodule);
    const { repository, commits } = submodule;
    commits.set(revision, (commits.get(revision) ?? new Set<string>()).add(commit));
    return repository.open(commit, () => new Set([...commits.values()].flatMap((ids) => [...ids])));
  }

  async #dropSubmodules(kept: ReadonlySet<string>): Promise<void> {
    for (const [folder, { repository, commits }] of this.#submodules) {
      for (const revision of commits.keys()) if (!kept.has(revision)) commits.delete(revision);
      if (commits.size > 0) continue;
      this.#submodules.delete(folder);
      await repository.close(true);
    }
  }
}
