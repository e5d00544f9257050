import { isRecord } from "../../../api/object.ts";
import { Version } from "../../../manifest/helm-version.ts";
import { type Budget, checkDepth, checkLength } from "./limits.ts";

/**
 * Go's values: a bigint is an int, a number a float64, null a nil, and undefined a missing key.
 * Maps are Maps, so no name in a template can reach a JavaScript prototype.
 */
export type Value = undefined | null | boolean | bigint | number | string | Value[] | Dict | Version;
export type Dict = Map<string, Value>;

/** Cluster API hands its variables over as JSON, so every number in them is a float64. */
export function fromJson(data: unknown, depth = 0): Value {
  checkDepth(depth, "the data is nested");
  if (typeof data === "string" || typeof data === "boolean" || typeof data === "number") return data;
  if (typeof data === "bigint") return Number(data);
  if (Array.isArray(data)) return data.map((item) => fromJson(item, depth + 1));
  if (!isRecord(data)) return null;
  const entries = Object.entries(data).filter(([, item]) => item !== undefined);
  return new Map(entries.map(([key, item]) => [key, fromJson(item, depth + 1)]));
}

export function isNil(value: Value): value is null | undefined {
  return value === null || value === undefined;
}

export function isTrue(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Map) return value.size > 0;
  return typeof value === "number" ? value !== 0 : Boolean(value);
}

export function typeName(value: Value): string {
  if (isNil(value)) return "<nil>";
  if (Array.isArray(value)) return "[]interface {}";
  if (value instanceof Map) return "map[string]interface {}";
  if (value instanceof Version) return "*semver.Version";
  if (typeof value === "bigint") return "int";
  if (typeof value === "number") return "float64";
  return typeof value === "string" ? "string" : "bool";
}

/** Go orders strings by their UTF-8 bytes, which is the order of code points and not of UTF-16 units. */
export function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

export function sortedEntries(dict: Dict): [string, Value][] {
  return [...dict].sort(([a], [b]) => compareText(a, b));
}

export function deepEqual(a: Value, b: Value): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => deepEqual(item, b[index]));
  }
  if (a instanceof Map && b instanceof Map) {
    return a.size === b.size && [...a].every(([key, item]) => b.has(key) && deepEqual(item, b.get(key)));
  }
  if (a instanceof Version && b instanceof Version) return a.original === b.original;
  return (a ?? null) === (b ?? null);
}

/** Charges one walk over a value to the step budget. That also proves it finite, since a template can build a cycle. */
export function weigh(value: Value, budget: Budget, depth = 0): void {
  checkDepth(depth, "a value holds itself, or is nested");
  if (typeof value === "string") checkLength(value.length);
  budget.spend(typeof value === "string" ? 1 + (value.length >> 4) : 1);
  if (Array.isArray(value)) for (const item of value) weigh(item, budget, depth + 1);
  if (!(value instanceof Map)) return;
  for (const [key, item] of value) {
    weigh(key, budget, depth);
    weigh(item, budget, depth + 1);
  }
}
