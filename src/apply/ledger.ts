import type { Checkpoint, InventoryEntry } from "../api/inventory.ts";
import type { Declared } from "./declaration.ts";

/** Where the pipeline records what one owner has applied. Changes stay in memory until `save`. Keys are `refKey`s. */
export interface Ledger {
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
