import { RecentlyUsed } from "../../api/collections.ts";
import { mebibyte } from "../../api/quantity.ts";
import { pacer } from "../../kube/concurrency.ts";
import { inMebibytes } from "../../manifest/limits.ts";
import { applyDelta, deltaHeader } from "./delta.ts";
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

  /**
   * Indexes a pack, and returns the commits in it. If it throws, none of the pack's objects has been added.
   *
   * A file that is too large to hold is passed over, and so is a delta whose base is not here: a server takes us to have
   * every file of an earlier commit, also those that its filter left out.
   */
  async add(pack: PackFile): Promise<string[]> {
    const added: string[] = [];
    try {
      const commits = await this.#index(pack, added);
      this.packs.push(pack);
      return commits;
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

  async #index(pack: PackFile, added: string[]): Promise<string[]> {
    const pace = pacer();
    /** Offsets of deltas, by the base that they wait for. */
    const waiting = new Map<number | string, number[]>();
    const resolved = new Set<number>();
    const ready: number[] = [];
    const commits: string[] = [];
    let unpacked = 0;

    const charge = (bytes: number): void => {
      unpacked += bytes;
      if (unpacked > gitLimits.unpackedBytes)
        throw overLimit(`the commit unpacks to more than ${inMebibytes(gitLimits.unpackedBytes)}`);
    };
    const register = (offset: number, object: GitObject): void => {
      const id = objectId(object);
      resolved.add(offset);
      if (object.type === "commit") commits.push(id);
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
      charge(entry.size);
      if (entry.size > gitLimits.objectBytes && (entry.type === "blob" || entry.type === "delta")) {
        offset = await pack.endOf(entry);
        continue;
      }
      const { data, end } = pack.inflate(entry);
      if (entry.type !== "delta") {
        register(offset, { type: entry.type, data });
      } else if (deltaHeader(data).resultSize <= gitLimits.objectBytes) {
        const hasBase = typeof entry.base === "string" ? this.has(entry.base) : resolved.has(entry.base);
        const queue = hasBase ? ready : (waiting.get(entry.base) ?? []);
        queue.push(offset);
        if (!hasBase) waiting.set(entry.base, queue);
      }
      for (let next = ready.pop(); next !== undefined; next = ready.pop()) {
        const object = this.#readAt({ pack, offset: next });
        charge(object.data.length);
        register(next, object);
        await pace();
      }
      offset = end;
      await pace();
    }
    if (offset !== pack.entriesEnd) throw corrupt("the pack's length is wrong");
    return commits;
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
        object = { type: entry.type, data: location.pack.inflate(entry).data };
        if (chain.length > 0) this.#bases.set(keyOf(location), object);
        break;
      }
      if (chain.push(location) > gitLimits.deltaDepth) throw corrupt("a chain of deltas is too long");
      location =
        typeof entry.base === "string" ? this.#locate(entry.base) : { pack: location.pack, offset: entry.base };
      object = this.#bases.get(keyOf(location));
    }
    // One at a time, so that a long chain is never in memory all at once.
    for (const link of chain.reverse()) {
      const delta = link.pack.inflate(link.pack.entryAt(link.offset));
      object = { type: object.type, data: applyDelta(object.data, delta.data) };
      this.#bases.set(keyOf(link), object);
    }
    return object;
  }
}
