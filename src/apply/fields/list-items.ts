import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../../api/field-path.ts";
import { toJson } from "../../api/json.ts";
import { type FieldSet, isRecord } from "../../api/object.ts";

/**
 * Tells the items of a list apart without its schema. A field set spells an item as `k:{"name":"web"}`, or as
 * `v:"value"` in a list of plain values, and so shows which fields are the list's key. An atomic list has neither.
 */

const isItemMember = (member: string): boolean => /^[kv]:/.test(member);

/** The key, or the plain value, that a member stands for. Undefined for a member that is no list item. */
export function keyIn(member: string): unknown {
  return isItemMember(member) ? JSON.parse(member.slice(2)) : undefined;
}

export function isKeyedList(fields: FieldSet | undefined): fields is FieldSet {
  return Object.keys(fields ?? {}).some(isItemMember);
}

/** Whether an item has this key. A part that the item leaves to the server's default matches, unless all are left. */
function hasKey(item: unknown, key: unknown): boolean {
  if (!isRecord(item) || !isRecord(key)) return isDeepStrictEqual(item, key);
  const stated = Object.keys(key).filter((field) => item[field] !== undefined);
  const isOtherProtocol = item.protocol === undefined && (key.protocol ?? "TCP") !== "TCP";
  return stated.length > 0 && !isOtherProtocol && stated.every((field) => item[field] === key[field]);
}

function keyOf(item: unknown, list: FieldSet): unknown {
  const example = keyIn(Object.keys(list).find(isItemMember) ?? "");
  if (!isRecord(example)) return item;
  return Object.fromEntries(Object.keys(example).map((field) => [field, valueAt(item, [field])]));
}

export function isSameItem(declared: unknown, live: unknown, list: FieldSet): boolean {
  return hasKey(declared, keyOf(live, list));
}

/** How a keyed list's field set spells an item, whether or not it has that item. */
export function memberOf(item: unknown, list: FieldSet): string {
  const known = Object.keys(list).find((member) => isItemMember(member) && hasKey(item, keyIn(member)));
  return known ?? `${isRecord(item) ? "k" : "v"}:${toJson(keyOf(item, list))}`;
}
