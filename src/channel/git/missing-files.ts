import { setImmediate } from "node:timers/promises";
import type { Semaphore } from "../../kube/concurrency.ts";
import { limits } from "../../manifest/limits.ts";
import type { TreeEntry } from "../../manifest/tree.ts";
import type { Meter } from "../metrics.ts";
import { bounded } from "../network/limits.ts";
import { gitLimits } from "./limits.ts";
import type { ObjectCache } from "./object-cache.ts";
import type { UploadPackClient } from "./protocol.ts";

/** Fetches the files that a commit came without, once they are read. */
export class MissingFiles {
  readonly #server: UploadPackClient;
  readonly #cache: ObjectCache;
  readonly #lock: Semaphore;
  readonly #meterFetch: Meter;
  /** By commit, the request that waits for the lock. Until it is sent, any reader may add to it. */
  readonly #batches = new Map<string, { ids: Set<string>; done: Promise<void> }>();
  readonly #tooLarge = new Set<string>();

  /** `lock` is the one that writers of the cache hold. */
  constructor(server: UploadPackClient, cache: ObjectCache, lock: Semaphore, meterFetch: Meter) {
    this.#server = server;
    this.#cache = cache;
    this.#lock = lock;
    this.#meterFetch = meterFetch;
  }

  /** Tries one request for them all. Those that it does not bring are left to `obtain`. */
  async prefetch(commit: string, files: readonly TreeEntry[]): Promise<void> {
    const missing = files.filter(({ id }) => this.#isMissing(id));
    if (missing.length === 0) return;
    const batch = this.#batches.get(commit) ?? this.#startBatch(commit);
    for (const { id } of missing) batch.ids.add(id);
    await batch.done;
  }

  /** Brings a file into the cache. False if it is too large. */
  async obtain(commit: string, file: TreeEntry): Promise<boolean> {
    await this.prefetch(commit, [file]);
    if (this.#isMissing(file.id)) await this.#lock.run(() => this.#fetch(commit, [file.id]));
    return !this.#tooLarge.has(file.id);
  }

  #isMissing(id: string): boolean {
    return !this.#cache.has(id) && !this.#tooLarge.has(id);
  }

  #startBatch(commit: string): { ids: Set<string>; done: Promise<void> } {
    const ids = new Set<string>();
    const send = (): Promise<void> => {
      this.#batches.delete(commit);
      return this.#fetch(commit, [...ids]);
    };
    // The Subscriptions that one commit has woken get their turn to add to it.
    const batch = { ids, done: setImmediate().then(() => this.#lock.run(send)) };
    this.#batches.set(commit, batch);
    return batch;
  }

  async #fetch(commit: string, wanted: readonly string[]): Promise<void> {
    const ids = wanted.filter((id) => this.#isMissing(id));
    if (ids.length === 0) return;
    try {
      await this.#meterFetch(() => this.#downloadFiles(ids));
      // Of several, there is no telling which was too large.
      if (ids.length > 1) return;
    } catch (error) {
      // Some servers refuse to give a file by its id. If the fault lies elsewhere, the first error says so best.
      await this.#meterFetch(() => this.#downloadCommit(commit)).catch(() => Promise.reject(error));
    }
    for (const id of ids) if (!this.#cache.has(id)) this.#tooLarge.add(id);
  }

  /** A tree does not say how large a file is, so this gives up once more has come than one file may have. */
  async #downloadFiles(ids: readonly string[]): Promise<void> {
    const excess = new Error("the files are too large");
    await this.#cache
      .add(bounded(this.#server.packOfFiles(ids), gitLimits.objectBytes, () => excess))
      .catch((error: unknown) => {
        if (error !== excess) throw error;
      });
  }

  /** With every file that can be read, and no delta against an earlier commit. */
  async #downloadCommit(commit: string): Promise<void> {
    for await (const pack of this.#server.packsFor(commit, [], limits.fileBytes))
      if ((await this.#cache.add(pack)).includes(commit)) return;
  }
}
