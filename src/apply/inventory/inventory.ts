import { isDeepStrictEqual } from "node:util";
import { withoutUndefined } from "../../api/collections.ts";
import {
  type Checkpoint,
  type InventoryChunk,
  type InventoryEntry,
  type InventoryOwner,
  inventories,
  inventoryFormat,
} from "../../api/inventory.ts";
import { digestOf } from "../../api/json.ts";
import { refKey, typeMeta, untrackedFields } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import type { KubeClient } from "../../kube/client.ts";
import { forEachConcurrently } from "../../kube/concurrency.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import type { InventoryStore } from "./store.ts";

/** Small enough that recording one change is a cheap write, whatever the owner's size. */
const entriesPerChunk = 250;
const concurrency = 4;

interface Chunk {
  readonly index: number;
  readonly entries: Map<string, InventoryEntry>;
  /** Absent until the chunk has been stored. */
  resourceVersion?: string;
  dirty: boolean;
}

/**
 * The stored record of what one owner has applied. An entry stays in the chunk where it was first put, so no
 * change spans two writes and a crash between any two of them loses nothing.
 */
export class Inventory implements InventoryStore {
  /** On the scale of `performance.now()`. */
  loadedAt = 0;
  readonly #client: KubeClient;
  readonly #owner: InventoryOwner;
  readonly #chunks: Chunk[] = [];
  readonly #chunkOf = new Map<string, Chunk>();
  #checkpoint: Checkpoint = {};
  #savedCheckpoint: Checkpoint = {};
  #hasUnsavedAdditions = false;
  /** Someone else has written a chunk since we read it. The holder must load the inventory again. */
  outdated = false;

  private constructor(client: KubeClient, owner: InventoryOwner) {
    this.#client = client;
    this.#owner = owner;
  }

  static async load(client: KubeClient, owner: InventoryOwner): Promise<Inventory> {
    const inventory = new Inventory(client, owner);
    const head = await inventory.#read(0);
    inventory.#checkpoint = head?.spec.checkpoint ?? {};
    inventory.#savedCheckpoint = inventory.#checkpoint;
    const rest = Array.from({ length: (head?.spec.chunks ?? 1) - 1 }, (_, index) => inventory.#read(index + 1));
    for (const stored of [head, ...(await Promise.all(rest))]) {
      const chunk = inventory.#addChunk(stored?.metadata.resourceVersion);
      for (const entry of stored?.spec.entries ?? []) {
        chunk.entries.set(refKey(entry), entry);
        inventory.#chunkOf.set(refKey(entry), chunk);
      }
    }
    inventory.loadedAt = performance.now();
    return inventory;
  }

  /** False until the first save. */
  get isStored(): boolean {
    return this.#head.resourceVersion !== undefined;
  }

  get hasUnsavedAdditions(): boolean {
    return this.#hasUnsavedAdditions;
  }

  get size(): number {
    return this.#chunkOf.size;
  }

  get checkpoint(): Checkpoint {
    return this.#checkpoint;
  }

  /** It differs from `checkpoint` only by `recordLazily`. Undefined while other changes wait for a save. */
  get savedCheckpoint(): Checkpoint | undefined {
    return this.#head.dirty ? undefined : this.#savedCheckpoint;
  }

  get(key: string): InventoryEntry | undefined {
    return this.#chunkOf.get(key)?.entries.get(key);
  }

  *entries(): Generator<[key: string, entry: InventoryEntry]> {
    for (const chunk of this.#chunks) yield* chunk.entries;
  }

  set(entry: InventoryEntry): void {
    const key = refKey(entry);
    const stored = withoutUndefined(entry);
    if (isDeepStrictEqual(this.get(key), stored)) return;
    this.#hasUnsavedAdditions ||= !this.#chunkOf.has(key);
    const chunk = this.#chunkOf.get(key) ?? this.#chunkWithRoom();
    chunk.entries.set(key, stored);
    chunk.dirty = true;
    this.#chunkOf.set(key, chunk);
  }

  delete(key: string): void {
    const chunk = this.#chunkOf.get(key);
    if (!chunk) return;
    chunk.entries.delete(key);
    chunk.dirty = true;
    this.#chunkOf.delete(key);
  }

  record(changes: Checkpoint): void {
    const checkpoint = withoutUndefined({ ...this.#checkpoint, ...changes });
    this.#head.dirty ||= !isDeepStrictEqual(checkpoint, this.#checkpoint);
    this.#checkpoint = checkpoint;
  }

  /** For changes that are not worth a write of their own. They are stored when the head next is. */
  recordLazily(changes: Checkpoint): void {
    this.#checkpoint = { ...this.#checkpoint, ...changes };
  }

  /** Writes the chunks that changed. Before a new chunk goes the head, so that it always counts every chunk there is. */
  async save(): Promise<void> {
    const hasNewChunk = this.#chunks.some(({ dirty, resourceVersion }) => dirty && !resourceVersion);
    if (this.#head.dirty && hasNewChunk) await this.#write(this.#head);
    const changed = this.#chunks.filter((chunk) => chunk.dirty);
    await forEachConcurrently(changed, concurrency, (chunk) => this.#write(chunk));
    this.#hasUnsavedAdditions = false;
  }

  /** Throws a 409 if someone else has written the head since we did, as another hub does for each revision. */
  async checkUnchanged(): Promise<void> {
    if ((await this.#read(0))?.metadata.resourceVersion === this.#head.resourceVersion) return;
    this.outdated = true;
    throw new ApiError(409, { message: "another process has written the inventory" });
  }

  /** Deletes the record, and none of the objects. The head goes last, so that an interrupted call can be repeated. */
  async discard(): Promise<void> {
    const remove = (chunk: Chunk): Promise<void> => this.#client.delete(inventories, { name: this.#name(chunk.index) });
    await forEachConcurrently(this.#chunks.slice(1), concurrency, remove);
    if (this.isStored) await remove(this.#head);
    this.outdated = true;
  }

  get #head(): Chunk {
    return this.#chunks[0] as Chunk;
  }

  #addChunk(resourceVersion?: string): Chunk {
    const chunk = { index: this.#chunks.length, entries: new Map(), resourceVersion, dirty: false };
    this.#chunks.push(chunk);
    return chunk;
  }

  #chunkWithRoom(): Chunk {
    const chunk = this.#chunks.find(({ entries }) => entries.size < entriesPerChunk);
    if (!chunk) this.#head.dirty = true;
    return chunk ?? this.#addChunk();
  }

  async #read(index: number): Promise<InventoryChunk | undefined> {
    const stored = await this.#client.get(inventories, { name: this.#name(index) });
    if (stored && stored.spec.format > inventoryFormat) {
      const message = `Inventory ${stored.metadata.name} has format ${stored.spec.format}; upgrade fleetsync to read it`;
      throw new Problem("InventoryUnreadable", message);
    }
    return stored;
  }

  async #write(chunk: Chunk): Promise<void> {
    const { index, resourceVersion } = chunk;
    const head = index === 0 ? { chunks: this.#chunks.length, checkpoint: this.#checkpoint } : {};
    const object: InventoryChunk = {
      ...typeMeta(inventories),
      metadata: { name: this.#name(index), resourceVersion, ...untrackedFields },
      spec: {
        format: inventoryFormat,
        owner: this.#owner,
        chunk: index,
        ...head,
        entries: [...chunk.entries.values()],
      },
    };
    try {
      const stored = resourceVersion
        ? await this.#client.replace(inventories, object, { metadataOnly: true })
        : await this.#client.create(inventories, object, { metadataOnly: true });
      chunk.resourceVersion = stored.metadata.resourceVersion;
      chunk.dirty = false;
      this.#savedCheckpoint = head.checkpoint ?? this.#savedCheckpoint;
    } catch (error) {
      this.outdated ||= hasStatus(error, 404, 409);
      // A chunk that outlived its head is counted by no one, and would block this name for ever.
      if (hasStatus(error, 409) && !resourceVersion && index > 0)
        await this.#client.delete(inventories, object.metadata);
      throw error;
    }
  }

  /** Readable, but made unique by a hash, since `a-b/c` and `a/b-c` read alike. */
  #name(index: number): string {
    const { kind, namespace, name } = this.#owner;
    const readable = [kind, namespace, name]
      .filter(Boolean)
      .join("-")
      .toLowerCase()
      .replace(/[^a-z0-9]/g, "-");
    return `${readable.slice(0, 120)}-${digestOf([kind, namespace, name]).slice(0, 12)}-${index}`;
  }
}
