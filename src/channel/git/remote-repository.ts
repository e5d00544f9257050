import { rm } from "node:fs/promises";
import { asProblem, messageOf, Problem } from "../../api/problem.ts";
import { Semaphore } from "../../kube/concurrency.ts";
import type { FileTree } from "../../manifest/tree.ts";
import type { Catalog, Source } from "../source.ts";
import { CommitTrees } from "./commit-trees.ts";
import { ObjectCache } from "./object-cache.ts";
import { UploadPackClient } from "./protocol.ts";
import { catalogOf } from "./refs.ts";
import type { GitTransport } from "./transport.ts";

/** A repository on a Git server. It fetches one commit at a time, and of that only what the cache lacks. */
export class RemoteRepository implements Source {
  readonly #transport: GitTransport;
  readonly #server: UploadPackClient;
  readonly #folder: string;
  readonly #cache: ObjectCache;
  readonly #trees = new CommitTrees((id) => this.#cache.read(id));
  readonly #turn = new Semaphore(1);
  readonly #fetches = new Map<string, Promise<void>>();
  #isLoaded = false;
  #isClosed = false;

  constructor(transport: GitTransport, cacheFolder: string) {
    this.#transport = transport;
    this.#server = new UploadPackClient(transport);
    this.#folder = cacheFolder;
    this.#cache = new ObjectCache(cacheFolder);
  }

  async check(): Promise<Catalog> {
    return catalogOf(await this.#server.listRefs().catch((error: unknown) => this.#fail(error)));
  }

  async open(commit: string, inUse: () => ReadonlySet<string>): Promise<FileTree> {
    if (!this.#cache.isKnownWhole(commit)) {
      const fetch =
        this.#fetches.get(commit) ??
        this.#turn.run(() => this.#fetch(commit, inUse)).finally(() => this.#fetches.delete(commit));
      this.#fetches.set(commit, fetch);
      await fetch.catch((error: unknown) => this.#fail(error));
    }
    return this.#trees.open(commit);
  }

  async close(discard: boolean): Promise<void> {
    this.#isClosed = true;
    this.#transport.close();
    await this.#turn.run(async () => this.#cache.close(false));
    if (discard) await rm(this.#folder, { recursive: true, force: true });
  }

  async #fetch(commit: string, inUse: () => ReadonlySet<string>): Promise<void> {
    if (this.#isClosed) throw new Error("the Channel is no longer in use");
    if (!this.#isLoaded) await this.#cache.load();
    this.#isLoaded = true;
    if (await this.#cache.holds(commit)) return;
    await this.#cache.trim(inUse());
    await this.#cache.add(commit, this.#server.fetchPack(commit, await this.#cache.haves()));
  }

  #fail(error: unknown): never {
    const { reason } = asProblem(error, "FetchFailed");
    throw new Problem(reason, `cannot read ${this.#transport.name}: ${messageOf(error)}`, { cause: error });
  }
}
