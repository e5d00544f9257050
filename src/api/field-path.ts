import { isRecord } from "./object.ts";

/** Map keys from an object's root down to one field. */
export type FieldPath = readonly string[];

export function valueAt(root: unknown, path: FieldPath): unknown {
  let value = root;
  for (const key of path) {
    if (!isRecord(value) || !Object.hasOwn(value, key)) return undefined;
    value = value[key];
  }
  return value;
}

/** A copy of `root` with one field set, or removed when `value` is undefined. Untouched branches are shared. */
export function withValueAt<T>(root: T, path: FieldPath, value: unknown): T {
  const [key, ...rest] = path;
  if (key === undefined) return value as T;
  if (value === undefined && valueAt(root, path) === undefined) return root;
  const child = withValueAt(valueAt(root, [key]), rest, value);
  const copy: Record<string, unknown> = { ...(isRecord(root) ? root : {}), [key]: child };
  if (child === undefined) delete copy[key];
  return copy as T;
}

/** Reads `spec.replicas`. A backslash keeps a dot inside a key, as in kubectl's JSONPath. */
export function parseFieldPath(text: string): FieldPath {
  return text
    .replace(/^\./, "")
    .split(/(?<!\\)\./)
    .map((key) => key.replaceAll("\\.", "."));
}

export function formatFieldPath(path: FieldPath): string {
  return path.map((key) => key.replaceAll(".", "\\.")).join(".");
}

export function jsonPointerOf(path: FieldPath): string {
  return path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** The keys of a JSON Pointer, which starts with a slash. */
export function parseJsonPointer(pointer: string): FieldPath {
  return pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
