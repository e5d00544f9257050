import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import type { ObjectRef } from "../../../api/object.ts";
import { limits, mebibyte } from "../../../manifest/limits.ts";

/** Lists of objects in a Delivery. They are compressed, so that even the longest fits and none has to be cut short. */

export interface ListedObject extends ObjectRef {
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
export function unpackObjects(packed: string | undefined): ListedObject[] {
  if (!packed) return [];
  const json = gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: 16 * mebibyte }).toString();
  return rows
    .parse(JSON.parse(json))
    .map(([group, kind, namespace, name, note]) => ({ group, kind, namespace, name, note }));
}
