import { RecentlyUsed } from "../../api/collections.ts";
import { pacer } from "../../kube/concurrency.ts";
import { inMebibytes, mebibyte } from "../../manifest/limits.ts";
import { applyDelta } from "./delta.ts";
import { corrupt, gitLimits, overLimit } from "./limits.ts";
import { type GitObject, objectId } from "./objects.ts";
import { type PackFile, packHeaderBytes } from "./pack-file.ts";

interface Location {
  readonly pack: PackFile;
  readonly offset: number;
}

/** Objects by id, across packs in which later ones may be deltas against earlier ones. Only the index is in memory. */
export class PackSet {
  readonly packs: PackFile[] = [];
  /** In the order they arrived. */
  readonly commits: string[] = [];
  readonly #locations = new Map<string, Location>();
  readonly #bases = new RecentlyUsed<string, GitObject>(4 * mebibyte, ({ data }) => data.length + 256);

  has(id: string): boolean {
    return this.#locations.has(id);
  }

  read(id: string): GitObject {
    return this.#readAt(this.#locate(id));
  }

  /** Indexes a pack. If it throws, none of the pack's objects has been added. */
  async add(pack: PackFile): Promise<void> {
    const added: string[] = [];
    try {
      await this.#index(pack, added);
      this.packs.push(pack);
    } catch (error) {
      for (const id of added) this.#locations.delete(id);
      while (this.commits.length > 0 && !this.has(this.commits.at(-1) as string)) this.commits.pop();
      throw error;
    }
  }

  close(): void {
    this.#locations.clear();
    for (const pack of this.packs.splice(0)) pack.close();
  }

  async #index(pack: PackFile, added: string[]): Promise<void> {
    const pace = pacer();
    /** Offsets of deltas, by the base that they wait for. */
    const waiting = new Map<number | string, number[]>();
    const resolved = new Set<number>();
    const ready: number[] = [];
    let unpacked = 0;

    const charge = (bytes: number): void => {
      unpacked += bytes;
      if (unpacked > gitLimits.unpackedBytes)
        throw overLimit(`the commit unpacks to more than ${inMebibytes(gitLimits.unpackedBytes)}`);
    };
    const register = (offset: number, object: GitObject): void => {
      charge(object.data.length);
      const id = objectId(object);
      resolved.add(offset);
      // The first location stands, which keeps a delta from ever becoming its own base.
      if (!this.has(id)) {
        this.#locations.set(id, { pack, offset });
        added.push(id);
        if (object.type === "commit") this.commits.push(id);
      }
      for (const base of [offset, id]) {
        for (const delta of waiting.get(base) ?? []) ready.push(delta);
        waiting.delete(base);
      }
    };

    let offset = packHeaderBytes;
    for (let left = await pack.verify(); left > 0; left--) {
      const entry = pack.entryAt(offset);
      if (entry.type !== "delta") {
        register(offset, entry);
      } else {
        charge(entry.data.length);
        const hasBase = typeof entry.base === "string" ? this.has(entry.base) : resolved.has(entry.base);
        const queue = hasBase ? ready : (waiting.get(entry.base) ?? []);
        queue.push(offset);
        if (!hasBase) waiting.set(entry.base, queue);
      }
      for (let next = ready.pop(); next !== undefined; next = ready.pop()) {
        register(next, this.#readAt({ pack, offset: next }));
        await pace();
      }
      offset = entry.end;
      await pace();
    }
    if (offset !== pack.entriesEnd) throw corrupt("the pack's length is wrong");
    if (waiting.size > 0) throw corrupt("a delta's base is missing");
  }

  #locate(id: string): Location {
    const location = this.#locations.get(id);
    if (!location) throw corrupt(`object ${id} is missing`);
    return location;
  }

  #readAt(start: Location): GitObject {
    const keyOf = ({ pack, offset }: Location): string => `${offset} ${pack.path}`;
    const chain: Location[] = [];
    let location = start;
    let object = this.#bases.get(keyOf(location));
    while (!object) {
      const entry = location.pack.entryAt(location.offset);
      if (entry.type !== "delta") {
        object = { type: entry.type, data: entry.data };
        if (chain.length > 0) this.#bases.set(keyOf(location), object);
        break;
      }
      if (chain.push(location) > gitLimits.deltaDepth) throw corrupt("a chain of deltas is too long");
      location =
        typeof entry.base === "string" ? this.#locate(entry.base) : { pack: location.pack, offset: entry.base };
      object = this.#bases.get(keyOf(location));
    }
    // Each delta is read again here, so that a long chain is never in memory all at once.
    for (const link of chain.reverse()) {
      object = { type: object.type, data: applyDelta(object.data, link.pack.entryAt(link.offset).data) };
      this.#bases.set(keyOf(link), object);
    }
    return object;
  }
}
