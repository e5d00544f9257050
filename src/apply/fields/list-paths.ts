import { type FieldPath, formatFieldPath, parseFieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import { type FieldSet, isRecord } from "../../api/object.ts";
import { isKeyedList, isSameItem, keyIn, memberOf } from "./list-items.ts";

/**
 * Field paths that may enter lists. A step `[*]` selects every item, `[port=80]` those with that value, and `[web]`
 * those with that name.
 */

const selector = /^\[(?:([^[\]=*]+)=([^[\]]+)|(\*)|(?!\d+\])([^[\]=*]+))\]$/;

export const isSelector = (step: string): boolean => selector.test(step);

export function parseListPath(text: string): FieldPath {
  return text.split(/(\[[^[\]]*\])/).flatMap((part, index) => {
    if (index % 2 === 1) return [part];
    return part === "" && index > 0 ? [] : parseFieldPath(part);
  });
}

export function formatListPath(path: FieldPath): string {
  return path
    .map((step) => (step.startsWith("[") ? step : `.${formatFieldPath([step])}`))
    .join("")
    .replace(/^\./, "");
}

function selects(step: string, item: unknown): boolean {
  const [, field = "name", value, every, name] = selector.exec(step) ?? [];
  const actual = valueAt(item, [field]);
  return every !== undefined || (actual !== undefined && String(actual) === (value ?? name));
}

/** The step that selects the item, or the field, for which a field set's member stands. */
export function stepFor(member: string): string {
  const key = keyIn(member);
  if (key === undefined) return member.slice(2);
  const field = isRecord(key) ? Object.entries(key).find(([name]) => name !== "protocol") : undefined;
  return field ? `[${field.join("=")}]` : "[*]";
}

/** Where a path is in a field set. A set names items by their keys alone, so a selector on another field finds none. */
export function membersAt(fields: FieldSet, [step, ...rest]: FieldPath): FieldPath[] {
  if (step === undefined) return [[]];
  const matches = (member: string): boolean => keyIn(member) !== undefined && selects(step, keyIn(member));
  return (isSelector(step) ? Object.keys(fields).filter(matches) : [`f:${step}`]).flatMap((member) => {
    const children = fields[member];
    return children ? membersAt(children, rest).map((path) => [member, ...path]) : [];
  });
}

/** Where a path is in a value, with an index in place of each selector. */
export function indexedPathsAt(value: unknown, [step, ...rest]: FieldPath): FieldPath[] {
  if (step === undefined) return [[]];
  if (!isSelector(step)) return indexedPathsAt(valueAt(value, [step]), rest).map((path) => [step, ...path]);
  return itemsOf(value).flatMap((item, index) =>
    selects(step, item) ? indexedPathsAt(item, rest).map((path) => [String(index), ...path]) : [],
  );
}

/** One field as Git has it, as the cluster has it, and as some field set has it. */
export interface FieldState {
  readonly declared: unknown;
  readonly live: unknown;
  readonly fields: FieldSet | undefined;
}

/**
 * The declaration with each field at `path` replaced by what `choose` returns, or removed if that is undefined.
 * A list item that the cluster does not have yet stays as declared.
 */
export function replaceAt(state: FieldState, path: FieldPath, choose: (field: FieldState) => unknown): unknown {
  const { declared, live, fields } = state;
  const [step, ...rest] = path;
  if (step === undefined) return choose(state);
  if (isSelector(step)) return replaceItems(state, step, rest, choose);
  const child = { declared: valueAt(declared, [step]), live: valueAt(live, [step]), fields: fields?.[`f:${step}`] };
  const value = replaceAt(child, rest, choose);
  return value === child.declared ? declared : withValueAt(declared, [step], value);
}

function replaceItems(
  { declared, live, fields }: FieldState,
  step: string,
  rest: FieldPath,
  choose: (field: FieldState) => unknown,
): unknown {
  const [items, liveItems] = [itemsOf(declared), itemsOf(live).filter((item) => selects(step, item))];
  const selected = items.filter((item) => selects(step, item));
  const counterpartOf = (item: unknown): unknown => {
    if (isKeyedList(fields)) return liveItems.find((each) => isSameItem(item, each, fields));
    const name = valueAt(item, ["name"]);
    return name ? liveItems.find((each) => valueAt(each, ["name"]) === name) : liveItems[selected.indexOf(item)];
  };
  const replaced = items.map((item) => {
    const counterpart = selected.includes(item) ? counterpartOf(item) : undefined;
    if (counterpart === undefined) return item;
    const itemFields = isKeyedList(fields) ? fields[memberOf(item, fields)] : undefined;
    return replaceAt({ declared: item, live: counterpart, fields: itemFields }, rest, choose);
  });
  // A path that ends at items also covers those that only the cluster has.
  const paired = new Set(selected.map(counterpartOf));
  const added = (rest.length === 0 ? liveItems : [])
    .filter((item) => !paired.has(item))
    .map((item) => choose({ declared: undefined, live: item, fields: undefined }));
  const result = [...replaced, ...added].filter((item) => item !== undefined);
  return result.length === items.length && result.every((item, index) => item === items[index]) ? declared : result;
}

function itemsOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
