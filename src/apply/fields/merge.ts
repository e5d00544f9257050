import { type FieldSet, isRecord, type KubeObject } from "../../api/object.ts";
import { isKeyedList, isSameItem, memberOf } from "./list-items.ts";

/**
 * The three-way merge of `kubectl apply`, with our entry in `managedFields` as the record of what was last applied.
 * `known` is the union of all entries, which shows the lists that have keys and the maps that are atomic.
 */
export function merge(live: unknown, declared: unknown, ours: FieldSet = {}, known?: FieldSet): unknown {
  if (Array.isArray(live) && Array.isArray(declared) && isKeyedList(known))
    return mergeItems(
      live,
      declared.filter((item) => item !== null),
      ours,
      known,
    );
  if (!isRecord(live) || !isRecord(declared) || isLeaf(known)) return withoutNulls(declared);
  // A null removes a field, whoever set it.
  const others = Object.entries(live).filter(([key]) => !ours[`f:${key}`] && declared[key] !== null);
  const stated = Object.entries(declared)
    .filter(([, value]) => value !== null && value !== undefined)
    .map(([key, value]) => [key, merge(live[key], value, ours[`f:${key}`], known?.[`f:${key}`])]);
  return Object.fromEntries([...others, ...stated]);
}

function mergeItems(live: unknown[], declared: unknown[], ours: FieldSet, known: FieldSet): unknown[] {
  const stated = declared.map((item) => {
    const [counterpart, ...repeats] = live.filter((each) => isSameItem(item, each, known));
    // Items that share a key cannot be paired, so they are taken as declared.
    const isRepeated = repeats.length > 0 || declared.filter((each) => isSameItem(each, counterpart, known)).length > 1;
    const member = memberOf(item, known);
    return isRepeated ? withoutNulls(item) : merge(counterpart, item, ours[member], known[member]);
  });
  const others = live.filter(
    (item) => !ours[memberOf(item, known)] && !declared.some((each) => isSameItem(each, item, known)),
  );
  return [...stated, ...others];
}

const isLeaf = (fields: FieldSet | undefined): boolean => fields !== undefined && Object.keys(fields).length === 0;

/** The fields that a server-side apply of `body` would own. `known` must come from an object that has `body` merged in. */
export function fieldsDeclaredIn(
  { apiVersion: _version, kind: _kind, ...body }: KubeObject,
  known?: FieldSet,
): FieldSet {
  const { labels, annotations, finalizers, ownerReferences } = body.metadata;
  const metadata = withoutNulls({ labels, annotations, finalizers, ownerReferences });
  return fieldsOf({ ...body, metadata }, known);
}

function fieldsOf(value: unknown, known: FieldSet | undefined): FieldSet {
  if (Array.isArray(value) && isKeyedList(known)) {
    const items = value.map((item) => {
      const member = memberOf(item, known);
      // The server owns items that share a key as one leaf.
      return [member, isLeaf(known[member]) ? {} : { ".": {}, ...fieldsOf(item, known[member]) }];
    });
    return Object.fromEntries(items);
  }
  if (!isRecord(value) || isLeaf(known)) return {};
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [`f:${key}`, fieldsOf(child, known?.[`f:${key}`])]),
  );
}

/** To kubectl, a key with no value is not there. */
export function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls) as T;
  if (!isRecord(value)) return value;
  const stated = Object.entries(value).filter(([, child]) => child !== null && child !== undefined);
  return Object.fromEntries(stated.map(([key, child]) => [key, withoutNulls(child)])) as T;
}

export function hasNulls(value: unknown): boolean {
  return value === null || (typeof value === "object" && Object.values(value).some(hasNulls));
}
