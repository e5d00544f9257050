import { isDeepStrictEqual } from "node:util";
import type { FieldPath } from "../../api/field-path.ts";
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
