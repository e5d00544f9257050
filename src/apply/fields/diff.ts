import { isDeepStrictEqual } from "node:util";
import { type FieldPath, withValueAt } from "../../api/field-path.ts";
import { isRecord, type KubeObject } from "../../api/object.ts";

export interface FieldChange {
  readonly path: FieldPath;
  readonly before: unknown;
  readonly after: unknown;
}

/** The fields in which two states of one object differ, leaving out what the server keeps for itself. Lists compare whole. */
export function changedFields(before: KubeObject, after: KubeObject): FieldChange[] {
  return differences(content(before), content(after), []);
}

/** The JSON merge patch that turns one state of an object into another. */
export function mergePatch(before: KubeObject, after: KubeObject): Partial<KubeObject> {
  return differences(before, after, []).reduce(
    (patch, change) => withValueAt(patch, change.path, change.after ?? null),
    {},
  );
}

/** `over` laid on `base`, map by map. A null removes, as in a JSON merge patch. */
export function mergePatched(base: unknown, over: unknown): unknown {
  if (!isRecord(over)) return over;
  const merged = new Map(Object.entries(isRecord(base) ? base : {}));
  for (const [key, value] of Object.entries(over)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, mergePatched(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

function content({ status: _status, metadata, ...rest }: KubeObject): unknown {
  const { labels = {}, annotations = {}, finalizers, ownerReferences } = metadata;
  return { ...rest, metadata: { labels, annotations, finalizers, ownerReferences } };
}

function differences(before: unknown, after: unknown, path: FieldPath): FieldChange[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (!isRecord(before) || !isRecord(after)) return [{ path, before, after }];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => differences(before[key], after[key], [...path, key]));
}
