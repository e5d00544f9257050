import type { Checkpoint, InventoryEntry } from "../../api/inventory.ts";
import { refKey } from "../../api/object.ts";
import type { Declared } from "../rules/declaration.ts";

/** Where the pipeline records what one owner has applied. Changes stay in memory until `save`. Keys are `refKey`s. */
export interface InventoryStore {
  readonly size: number;
  readonly checkpoint: Checkpoint;
  readonly hasUnsavedAdditions: boolean;
  get(key: string): InventoryEntry | undefined;
  entries(): Iterable<[key: string, entry: InventoryEntry]>;
  set(entry: InventoryEntry): void;
  delete(key: string): void;
  record(changes: Checkpoint): void;
  save(): Promise<void>;
}

/** The entry for an object that we are about to write, or that someone else holds. */
export function pendingEntry({ ref, resource, wave, origin }: Declared): InventoryEntry {
  return { ...ref, version: resource.version, wave: wave || undefined, file: origin.file };
}

export function undeclaredIn(inventory: InventoryStore, declared: ReadonlyMap<string, unknown>): InventoryEntry[] {
  return [...inventory.entries()].flatMap(([key, entry]) => (declared.has(key) ? [] : [entry]));
}

/** A record that lasts as long as the process, for an owner that never prunes or that stores it by other means. */
export class MemoryInventory implements InventoryStore {
  readonly #entries = new Map<string, InventoryEntry>();
  readonly checkpoint: Checkpoint = {};
  hasUnsavedAdditions = false;

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): InventoryEntry | undefined {
    return this.#entries.get(key);
  }

  entries(): Iterable<[string, InventoryEntry]> {
    return this.#entries;
  }

  set(entry: InventoryEntry): void {
    this.#entries.set(refKey(entry), entry);
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  record(changes: Checkpoint): void {
    Object.assign(this.checkpoint, changes);
  }

  async save(): Promise<void> {}
}
