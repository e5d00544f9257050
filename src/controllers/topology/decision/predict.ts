import { isDeepStrictEqual } from "node:util";
import { fieldManager } from "../../../api/keys.ts";
import { type FieldSet, isRecord, type KubeObject, refOf } from "../../../api/object.ts";
import { covers } from "../../../api/topology/covers.ts";
import { clusterApiGroup, topologyManagers } from "../../../api/topology/keys.ts";
import { union } from "../../../apply/fields/field-sets.ts";
import { authoredMetadata } from "./maps.ts";

/**
 * What `live` becomes when `desired` is applied. Defaults and other managers' fields stay. A field goes when the
 * topology set it and no longer does, which `managedFields` tells, or the `earlier` desired object.
 */
export function predict(live: KubeObject, desired: KubeObject, earlier?: KubeObject): KubeObject {
  // Cluster API may set fields on its own kinds that are newer than we are, and those are not going away.
  const managers = refOf(live).group === clusterApiGroup ? [fieldManager] : [fieldManager, topologyManagers.clusterApi];
  const owned = (live.metadata.managedFields ?? [])
    .filter(
      ({ manager = "", operation, subresource }) => managers.includes(manager) && operation === "Apply" && !subresource,
    )
    .reduce<FieldSet>((all, { fieldsV1 = {} }) => union(all, fieldsV1), {});
  const after = applied(comparable(live), comparable(desired), earlier && comparable(earlier), owned) as KubeObject;
  return {
    ...live,
    metadata: { ...live.metadata, labels: undefined, annotations: undefined, ...after.metadata },
    spec: after.spec,
  };
}

/** The part of an object that a topology declares. */
export function comparable(object: KubeObject): KubeObject {
  const { apiVersion, kind, spec, metadata } = object;
  const { name, namespace } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, ...authoredMetadata(object) }, spec };
}

function applied(live: unknown, desired: unknown, earlier: unknown, owned: FieldSet | undefined): unknown {
  const isAsBefore = earlier === undefined || isDeepStrictEqual(earlier, desired);
  if (Array.isArray(desired)) return isAsBefore && covers(live, desired) ? live : desired;
  if (!isRecord(desired) || !isRecord(live)) return desired;

  const before = new Map(Object.entries(isRecord(earlier) ? earlier : {}));
  const result = new Map<string, unknown>();
  for (const [key, value] of Object.entries(live)) result.set(key, value);
  for (const key of new Set([...result.keys(), ...Object.keys(desired)])) {
    const wanted = Object.hasOwn(desired, key) ? (desired[key] ?? undefined) : undefined;
    // A provider may have dropped an empty map that was declared all along.
    if (!result.has(key) && isEmpty(wanted) && isEmpty(before.get(key))) continue;
    const known = [before.get(key), owned?.[`f:${key}`]] as const;
    const value =
      wanted === undefined ? released(result.get(key), ...known) : applied(result.get(key), wanted, ...known);
    if (value === undefined) result.delete(key);
    else result.set(key, value);
  }
  return Object.fromEntries(result);
}

/** What is left of a field that is not declared now. */
function released(live: unknown, earlier: unknown, owned: FieldSet | undefined): unknown {
  if (earlier === undefined && owned === undefined) return live;
  const rest = isRecord(live) ? applied(live, {}, earlier, owned) : undefined;
  const isAtomic = owned !== undefined && isEmpty(owned) && !isEmpty(earlier);
  return isEmpty(rest) || isAtomic ? undefined : rest;
}

function isEmpty(value: unknown): boolean {
  return typeof value === "object" && value !== null && Object.keys(value).length === 0;
}
