import { type FieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import type { FieldSet, KubeObject } from "../../api/object.ts";
import { membersAt } from "./list-paths.ts";

/** A field path as a FieldSet spells it. */
export const members = (path: FieldPath): FieldPath => path.map((key) => `f:${key}`);

/** Also drops parents that are left empty: owning a bare parent would let an apply remove all that is under it. */
export function withoutField(fields: FieldSet, path: FieldPath): FieldSet {
  if (valueAt(fields, path) === undefined) return fields;
  const rest = withValueAt(fields, path, undefined);
  const parent = path.slice(0, -1);
  const isEmptied = Object.keys(valueAt(rest, parent) as FieldSet).every((member) => member === ".");
  return parent.length > 0 && isEmptied ? withoutField(rest, parent) : rest;
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [member, children] of Object.entries(b)) merged[member] = union(a[member] ?? {}, children);
  return merged;
}

/** What all the managers of an object own between them. Undefined if it has none. */
export function allFields({ metadata }: KubeObject): FieldSet | undefined {
  const sets = (metadata.managedFields ?? []).flatMap(({ fieldsV1 }) => fieldsV1 ?? []);
  return sets.length > 0 ? sets.reduce(union) : undefined;
}

/** Every path in a set, sorted, apart from those at or under `excluded`. */
export function leaves(fields: FieldSet, excluded: readonly FieldPath[] = []): string[] {
  const skip = new Set(excluded.flatMap((path) => membersAt(fields, path)).map((path) => `\0${path.join("\0")}`));
  const found: string[] = [];
  const visit = (node: FieldSet, path: string): void => {
    if (skip.has(path)) return;
    const children = Object.entries(node);
    if (path && (children.length === 0 || "." in node)) found.push(path);
    for (const [member, child] of children) if (member !== ".") visit(child, `${path}\0${member}`);
  };
  visit(fields, "");
  return found.sort();
}
