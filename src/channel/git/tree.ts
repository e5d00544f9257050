import type { TreeEntry } from "../../manifest/tree.ts";
import { corrupt } from "./limits.ts";
import type { GitObject } from "./objects.ts";

export interface ParsedTree {
  readonly data: Buffer;
  readonly entries: readonly TreeEntry[];
  /** Where each entry starts in `data`, and then where the last one ends. */
  readonly offsets: readonly number[];
}

const emptyTree: ParsedTree = { data: Buffer.alloc(0), entries: [], offsets: [0] };

const typeByMode: Record<string, TreeEntry["type"]> = {
  "40000": "folder",
  "040000": "folder",
  "120000": "symlink",
  "160000": "submodule",
};

/** The entries that `earlier` has too, before the first change and after the last, are taken from it unparsed. */
export function parseTree({ type, data }: GitObject, earlier = emptyTree): ParsedTree {
  if (type !== "tree") throw corrupt("a folder is not a tree");
  const count = earlier.entries.length;
  const growth = data.length - earlier.data.length;
  const offsetOf = (index: number): number => earlier.offsets[index] as number;
  const startsAlike = (end: number): boolean => data.subarray(0, end).equals(earlier.data.subarray(0, end));
  const endsAlike = (start: number): boolean =>
    start + growth >= 0 && data.subarray(start + growth).equals(earlier.data.subarray(start));
  const head = mostThat(count, (entries) => startsAlike(offsetOf(entries)));
  let tail = count - mostThat(count, (entries) => endsAlike(offsetOf(count - entries)));

  const changed = new Map<string, TreeEntry>();
  const offsets = earlier.offsets.slice(0, head);
  for (let at = offsetOf(head); ; ) {
    // Equal bytes are equal entries only if an entry begins there in both trees.
    while (offsetOf(tail) + growth < at) tail++;
    if (offsetOf(tail) + growth === at) break;
    const { entry, end } = entryAt(data, at);
    if (changed.has(entry.name)) throw illegalName();
    changed.set(entry.name, entry);
    offsets.push(at);
    at = end;
  }

  const [before, after] = [earlier.entries.slice(0, head), earlier.entries.slice(tail)];
  const isRepeated = ({ name }: TreeEntry): boolean => changed.has(name);
  if (tail < head || before.some(isRepeated) || after.some(isRepeated)) throw illegalName();
  return {
    data,
    entries: before.concat([...changed.values()], after),
    offsets: offsets.concat(earlier.offsets.slice(tail).map((offset) => offset + growth)),
  };
}

function entryAt(data: Buffer, at: number): { entry: TreeEntry; end: number } {
  const space = data.indexOf(0x20, at);
  const nameEnd = data.indexOf(0, at);
  const end = nameEnd + 21;
  if (space < 0 || nameEnd < space || end > data.length) throw corrupt("a tree is malformed");
  const name = data.toString("utf8", space + 1, nameEnd);
  // Git never writes these, and on disk they would lead out of the tree.
  if (/^\.{0,2}$|\//.test(name)) throw illegalName();
  const type = typeByMode[data.toString("latin1", at, space)] ?? "file";
  return { entry: { name, type, id: data.toString("hex", nameEnd + 1, end) }, end };
}

function illegalName(): Error {
  return corrupt("a tree holds an illegal or repeated name");
}

/** The highest number up to `most` that passes a test which every lower number passes too. */
function mostThat(most: number, passes: (count: number) => boolean): number {
  let [low, high] = [0, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (passes(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}
