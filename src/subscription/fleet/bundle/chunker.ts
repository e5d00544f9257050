import { createHash } from "node:crypto";
import { cached } from "../../../api/collections.ts";
import { refKey, refOf } from "../../../api/object.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Chunk } from "./chunk.ts";
import { chunkOf, serialize } from "./chunk.ts";

/** A chunk is split once its objects take more than this as JSON. */
const chunkBytes = 256 * 1024;
const hashBits = 32;

interface Entry {
  readonly manifest: Manifest;
  readonly bytes: number;
  readonly digest: string;
  /** Hashes of its file's path and of its identity, which decide its chunk. */
  readonly place: readonly [file: number, identity: number];
}

/**
 * Cuts objects into chunks, by hashes of where they come from and not of what they say. So a change to a file changes
 * one chunk, wherever the file is and whatever else is added or removed.
 */
export class Chunker {
  readonly #salt: string;
  /** An unchanged file gives the same Manifest, so its object is hashed only once. */
  readonly #entries = new WeakMap<Manifest, Entry>();

  constructor(salt: string) {
    this.#salt = salt;
  }

  cut(manifests: readonly Manifest[]): Chunk[] {
    const entries = manifests.map((manifest) => cached(this.#entries, manifest, entryOf));
    return split(entries, 0).map((group) =>
      chunkOf(
        group.map(({ manifest }) => manifest),
        group.map(({ digest }) => digest),
        this.#salt,
      ),
    );
  }
}

function entryOf(manifest: Manifest): Entry {
  const hash = (text: string): Buffer => createHash("sha256").update(text).digest();
  const line = serialize(manifest);
  const place = [
    hash(manifest.origin.file).readUInt32BE(),
    hash(refKey(refOf(manifest.object))).readUInt32BE(),
  ] as const;
  return { manifest, bytes: line.length, digest: hash(line).toString("base64"), place };
}

/** Halves a group by one bit of its files' hashes after another. Only a file that is too large by itself is divided. */
function split(entries: readonly Entry[], depth: number): (readonly Entry[])[] {
  if (entries.length === 0) return [];
  const bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0);
  if (entries.length === 1 || bytes <= chunkBytes || depth === 2 * hashBits) return [entries];
  const bitOf = ({ place }: Entry): number => (place[depth < hashBits ? 0 : 1] >>> (depth % hashBits)) & 1;
  return [0, 1].flatMap((bit) =>
    split(
      entries.filter((entry) => bitOf(entry) === bit),
      depth + 1,
    ),
  );
}
