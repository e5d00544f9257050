import type { Checkpoint, InventoryEntry } from "../../api/inventory.ts";
import { refKey } from "../../api/object.ts";
import type { Ledger } from "../../apply/ledger.ts";

/** A set never deletes or repairs, so it needs no inventory beyond one delivery. The binding is its record. */
export class PassingLedger implements Ledger {
  readonly #entries = new Map<string, InventoryEntry>();
  readonly checkpoint: Checkpoint = {};
  readonly hasUnsavedAdditions = false;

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
