import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { groupBy } from "../../../api/collections.ts";
import type { ObjectRef } from "../../../api/object.ts";
import { describeRef } from "../../../api/object.ts";
import { mebibyte } from "../../../api/quantity.ts";
import type { Deletion } from "../../../apply/rules/deletion-order.ts";
import { limits } from "../../../manifest/limits.ts";

/** Lists of objects in a Delivery. They are compressed, so that even the longest fits and none has to be cut short. */

export interface ObjectListEntry extends ObjectRef {
  /** What the list says about the object, such as its owner. */
  readonly note: string;
}

const text = z.string().max(1000);
const rows = z.array(z.tuple([text, text, text, text, text])).max(2 * limits.objects);

/** Undefined for an empty list. Equal lists give equal text. */
export function packObjects(objects: readonly (ObjectRef & { note?: string })[]): string | undefined {
  const lines = objects.map(({ group, kind, namespace, name, note = "" }) =>
    JSON.stringify([group, kind, namespace, name, note]),
  );
  return lines.length > 0 ? gzipSync(`[${[...new Set(lines)].sort().join()}]`).toString("base64") : undefined;
}

/** Throws if the text is no such list, or is too large. It may come from an agent, which the hub does not trust. */
export function unpackObjects(packed: string | undefined): ObjectListEntry[] {
  if (!packed) return [];
  const json = gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: 16 * mebibyte }).toString();
  return rows
    .parse(JSON.parse(json))
    .map(([group, kind, namespace, name, note]) => ({ group, kind, namespace, name, note }));
}

const guardedNote = "guarded";

/** An agent's list of what it would delete. An object in `cascades` has its container's identity in its note. */
export function packDeletions(deletions: readonly Deletion[]): { objects: string; cascades?: string } | undefined {
  const rowOf = ({ ref, isGuarded }: Deletion, container = ""): ObjectListEntry => ({
    ...ref,
    note: `${container}${isGuarded ? guardedNote : ""}`,
  });
  const objects = packObjects(deletions.map((each) => rowOf(each)));
  const contents = deletions.flatMap(({ ref, cascade = [] }) => cascade.map((each) => rowOf(each, prefixFor(ref))));
  return objects ? { objects, cascades: packObjects(contents) } : undefined;
}

/** Throws as `unpackObjects` does. */
export function unpackDeletions(packed: { objects: string; cascades?: string } | undefined): Deletion[] {
  const deletionOf = ({ note, ...ref }: ObjectListEntry): Deletion => ({ ref, isGuarded: note.endsWith(guardedNote) });
  const contents = groupBy(unpackObjects(packed?.cascades), ({ note }) => note.slice(0, note.lastIndexOf(" ") + 1));
  return unpackObjects(packed?.objects).map((row) => ({
    ...deletionOf(row),
    cascade: contents.get(prefixFor(row))?.map(deletionOf),
  }));
}

function prefixFor(container: ObjectRef): string {
  return `${describeRef(container)} `;
}
