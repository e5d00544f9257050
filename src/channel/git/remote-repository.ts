import { rm } from "node:fs/promises";
import { Problem } from "../../api/problem.ts";
import { Semaphore } from "../../kube/concurrency.ts";
import { type Meter, unmetered } from "../metrics.ts";
import { type Catalog, cannotRead, type InUse, type Selector, type Snapshot } from "../source.ts";
import { corrupt } from "./limits.ts";
import { MissingFiles } from "./missing-files.ts";
import { ObjectCache } from "./object-cache.ts";
import { isUnknownCommit, missingCommit, UploadPackClient } from "./protocol.ts";
import { allRefs, catalogOf, type GitRepository, lacksBranch, prefixesOf } from "./refs.ts";
import type { GitTransport } from "./transport.ts";

/** Servers match every ref against every prefix. */
const mostPrefixes = 1000;

/** A repository on a Git server. It fetches one commit at a time, and of that only what the cache lacks. */
export class RemoteRepository implements GitRepository {
  readonly #transport: GitTransport;
  readonly #server: UploadPackClient;
  readonly #folder: string;
  readonly #meterFetch: Meter;
  readonly #cache: ObjectCache;
  readonly #lock = new Semaphore(1);
  readonly #fetches = new Map<string, Promise<void>>();
  readonly #missing: MissingFiles;
  /** Whether the last check found that a branch which is followed is not there. */
  #lacksBranch = false;
  #isLoaded = false;
  #isClosed = false;

  constructor(transport: GitTransport, cacheFolder: string, meterFetch = unmetered) {
    this.#meterFetch = meterFetch;
    this.#transport = transport;
    this.#server = new UploadPackClient(transport);
    this.#folder = cacheFolder;
    this.#cache = new ObjectCache(cacheFolder);
    this.#missing = new MissingFiles(this.#server, this.#cache, this.#lock, meterFetch);
  }

  async check(selectors?: readonly Selector[]): Promise<Catalog> {
    const prefixes = selectors && !this.#lacksBranch ? this.#prefixesFor(selectors) : allRefs;
    const list = await this.#server.listRefs(prefixes).catch((error: unknown) => this.#fail(error));
    this.#lacksBranch = selectors?.some((selector) => lacksBranch(list.refs, selector)) ?? false;
    const isWhole = (list.prefixes ?? allRefs) === allRefs;
    return this.#lacksBranch && !isWhole ? this.check(selectors) : catalogOf(list.refs, list.tagObjects, list.prefixes);
  }

  async open(commit: string, inUse: InUse): Promise<Snapshot> {
    if (!this.#cache.isKnownComplete(commit)) {
      const fetch =
        this.#fetches.get(commit) ??
        this.#lock.run(() => this.#fetch(commit, inUse)).finally(() => this.#fetches.delete(commit));
      this.#fetches.set(commit, fetch);
      await fetch.catch((error: unknown) => this.#fail(error));
    }
    const snapshot = await this.#cache.trees.open(commit);
    return {
      ...snapshot,
      prefetch: (files) => this.#missing.prefetch(commit, files).catch((error: unknown) => this.#fail(error)),
      read: async (file, limit) => {
        const isHeld = await this.#missing.obtain(commit, file).catch((error: unknown) => this.#fail(error));
        return isHeld ? snapshot.read(file, limit) : undefined;
      },
    };
  }

  /** Call it once the tag's commit has been opened, and the fetch brings the tag alone. */
  readTag(id: string): Promise<Buffer> {
    const read = async (): Promise<Buffer> => {
      if (!this.#cache.typeOf(id))
        await this.#meterFetch(() => this.#download(id, async () => this.#cache.typeOf(id) === "tag"));
      return this.#cache.read(id).data;
    };
    return this.#lock.run(read).catch((error: unknown) => this.#fail(error));
  }

  async close(discard: boolean): Promise<void> {
    this.#isClosed = true;
    this.#transport.close();
    await this.#lock.run(async () => this.#cache.close(false));
    if (discard) await rm(this.#folder, { recursive: true, force: true });
  }

  #prefixesFor(selectors: readonly Selector[]): readonly string[] {
    // A commit that has not come yet is asked for again when a ref moves, and it may be pushed to any.
    if (selectors.some(({ commit }) => commit && !this.#cache.has(commit))) return allRefs;
    const prefixes = [...new Set(selectors.flatMap(prefixesOf))];
    // To ask for no prefix is to ask for every ref.
    return prefixes.length === 0 ? ["HEAD"] : prefixes.length > mostPrefixes ? allRefs : prefixes;
  }

  async #fetch(commit: string, inUse: InUse): Promise<void> {
    if (this.#isClosed) throw new Error("the Channel is no longer in use");
    if (!this.#isLoaded) await this.#cache.load();
    this.#isLoaded = true;
    if (await this.#hasCommit(commit)) return;
    await this.#cache.trim(inUse());
    await this.#meterFetch(() => this.#download(commit, () => this.#hasCommit(commit)));
  }

  async #download(id: string, hasArrived: () => Promise<boolean>): Promise<void> {
    try {
      for await (const pack of this.#server.packsFor(id, await this.#cache.haves())) {
        await this.#cache.add(pack);
        if (await hasArrived()) return;
      }
    } catch (error) {
      if (!isUnknownCommit(error)) throw error;
      throw missingCommit(id);
    }
    throw corrupt("the server left out part of the commit");
  }

  async #hasCommit(commit: string): Promise<boolean> {
    if (await this.#cache.hasCommit(commit)) return true;
    const type = this.#cache.typeOf(commit) ?? "commit";
    if (type === "commit") return false;
    throw new Problem("RevisionNotFound", `${commit} is the id of a ${type}; give that of a commit`);
  }

  #fail(error: unknown): never {
    throw cannotRead(this.#transport.name, error);
  }
}
