import { type FieldPath, valueAt, withValueAt } from "../../api/field-path.ts";
import { annotations } from "../../api/keys.ts";
import { type FieldSet, isRecord, type KubeObject, splitApiVersion } from "../../api/object.ts";
import { allFields } from "./field-sets.ts";
import { isKeyedList, isSameItem, memberOf } from "./list-items.ts";

/**
 * The server records an owner for each item of a keyed list, but none for the list. So no apply removes one that was
 * applied empty, and we keep a record of our own, as kubectl does. Built-in kinds store no empty lists.
 */

const everyItem = "[*]";

/** Some groups under `k8s.io`, such as the Gateway API's, are served by CRDs. */
const builtInGroup =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** A Subscription's custom object, with the record of its empty lists if it has any. */
export function withEmptyListRecord(body: KubeObject): KubeObject {
  const isSubscribed = body.metadata.annotations?.[annotations.hostingSubscription] !== undefined;
  if (!isSubscribed || builtInGroup.test(splitApiVersion(body.apiVersion).group)) return body;
  const paths = new Set(emptyListsIn({ ...body, metadata: undefined }).map((path) => JSON.stringify(path)));
  if (paths.size === 0) return body;
  return withValueAt(body, ["metadata", "annotations", annotations.emptyLists], `[${[...paths].sort().join()}]`);
}

function emptyListsIn(value: unknown): FieldPath[] {
  const under = (step: string, child: unknown): FieldPath[] => emptyListsIn(child).map((path) => [step, ...path]);
  if (Array.isArray(value)) return value.length === 0 ? [[]] : value.flatMap((item) => under(everyItem, item));
  return isRecord(value) ? Object.entries(value).flatMap(([key, child]) => under(key, child)) : [];
}

/** When the last field with an owner leaves a map, the server drops the map, and the empty lists in it. */
export function lacksEmptyList(body: KubeObject, stored: KubeObject): boolean {
  const paths = emptyListsIn({ ...body, metadata: undefined }).filter((path) => !path.includes(everyItem));
  return paths.some((path) => valueAt(stored, path) === undefined);
}

/** Where `stored` still has a list of an earlier `record` that `body` has dropped, with an index for each item. */
export function leftoverLists(record: string, body: KubeObject, stored: KubeObject): Leftover[] {
  const found = pathsIn(record).flatMap((path) => leftoversAt(path, body, stored, allFields(stored)));
  return [...new Map(found.map((each) => [JSON.stringify(each.path), each])).values()];
}

/** For a dry run, which cannot take the further writes that settle them: `stored` with its empty lists as they end up. */
export function withSettledLists(before: KubeObject, body: KubeObject, stored: KubeObject): KubeObject {
  const record = before.metadata.annotations?.[annotations.emptyLists];
  const leftovers = record ? leftoverLists(record, body, stored) : [];
  const pruned = leftovers.reduce((result, { path }) => without(result, path) as KubeObject, stored);
  if (withEmptyListRecord(body) === body) return pruned;
  return emptyListsIn({ ...body, metadata: undefined })
    .filter((path) => !path.includes(everyItem) && valueAt(pruned, path) === undefined && valueAt(before, path))
    .reduce((result, path) => withValueAt(result, path, []), pruned);
}

function without(value: unknown, [step = "", ...rest]: FieldPath): unknown {
  if (Array.isArray(value)) return value.with(Number(step), without(value[Number(step)], rest));
  return withValueAt(value, [step], rest.length > 0 ? without(valueAt(value, [step]), rest) : undefined);
}

export interface Leftover {
  readonly path: FieldPath;
  /** The empty list, or a map that was there only to hold it. */
  readonly value: unknown;
}

function leftoversAt([step, ...rest]: FieldPath, declared: unknown, stored: unknown, fields?: FieldSet): Leftover[] {
  if (step === undefined) return [];
  const under = (key: string, found: Leftover[]): Leftover[] =>
    found.map(({ path, value }) => ({ path: [key, ...path], value }));
  if (Array.isArray(declared)) {
    // The apply has replaced a list without keys whole.
    if (!Array.isArray(stored) || !isKeyedList(fields)) return [];
    return stored.flatMap((item, index) => {
      const stated = declared.find((each) => isSameItem(each, item, fields));
      return stated ? under(String(index), leftoversAt(rest, stated, item, fields[memberOf(item, fields)])) : [];
    });
  }
  const [stated, value] = [valueAt(declared, [step]), valueAt(stored, [step])];
  if (stated !== undefined && stated !== null)
    return under(step, leftoversAt(rest, stated, value, fields?.[`f:${step}`]));
  return holdsOnlyEmptyLists(value) ? [{ path: [step], value }] : [];
}

function holdsOnlyEmptyLists(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isRecord(value) && Object.keys(value).length > 0 && Object.values(value).every(holdsOnlyEmptyLists);
}

/** Anyone who may edit the object may edit the record. */
function pathsIn(record: string): FieldPath[] {
  try {
    const paths: unknown = JSON.parse(record);
    return Array.isArray(paths) ? paths.filter(Array.isArray).map((path) => path.map(String)) : [];
  } catch {
    return [];
  }
}
