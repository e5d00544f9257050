import { isRecord, type KubeObject } from "../../../api/object.ts";
import type { Metadata } from "../../../api/topology/settings.ts";

/** Without undefined members, and without the maps that are then empty. Lists stay as they are. */
export function compact<T extends object>(record: T): T {
  const entries = Object.entries(record).flatMap(([key, value]) => {
    const member = isRecord(value) ? compact(value) : value;
    return member === undefined || (isRecord(member) && Object.keys(member).length === 0) ? [] : [[key, member]];
  });
  return Object.fromEntries(entries);
}

/** Later layers win. */
export function mergeMetadata(...layers: ReadonlyArray<Metadata | undefined>): Metadata {
  const merged = (field: keyof Metadata): Record<string, string> =>
    Object.assign({}, ...layers.map((layer) => layer?.[field]));
  return compact({ labels: merged("labels"), annotations: merged("annotations") });
}

/** A label or annotation that says who applied an object, and would be untrue of a copy. */
function isBookkeeping(key: string): boolean {
  return /^(fleetsync\.io\/|apps\.open-cluster-management\.io\/|kubectl\.kubernetes\.io\/last-applied-)/.test(key);
}

export function authoredMetadata({ metadata }: KubeObject): Metadata {
  const authored = (entries?: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(entries ?? {}).filter(([key]) => !isBookkeeping(key)));
  return compact({ labels: authored(metadata.labels), annotations: authored(metadata.annotations) });
}

export function repeated(names: readonly string[]): string[] {
  return [...new Set(names.filter((name, index) => names.indexOf(name) !== index))];
}
