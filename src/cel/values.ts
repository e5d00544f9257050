import { isRecord } from "../api/object.ts";
import { celLibrary } from "./library.ts";

/** The library reads durations with a regular expression that backtracks. */
export const longestDuration = 64;

/** JSON as CEL sees it. A whole number is an int, and an object is a Map, in which no key has a special meaning. */
export function toCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toCel);
  if (isRecord(value)) return new Map(Object.entries(value).map(([key, item]) => [key, toCel(item)]));
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** The entries of a map, which is a plain object if the expression wrote it. Undefined for any other value. */
export function entriesOf(value: unknown): Map<unknown, unknown> | undefined {
  if (value instanceof Map) return value;
  return isRecord(value) && value.constructor === Object ? new Map(Object.entries(value)) : undefined;
}

export function celNone(): unknown {
  return celLibrary().Optional.none();
}

/** Throws if the text is no duration in Go's syntax. */
export function celDuration(text: string): unknown {
  if (text.length > longestDuration) throw new Error("the duration is too long");
  return celLibrary().evaluate("duration(text)", { text });
}
