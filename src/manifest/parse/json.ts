import { isRecord } from "../../api/object.ts";
import { limits } from "../limits.ts";
import { type Documents, lineCounter, type Place, placeOf, type Steps } from "./parsed.ts";

/** What `JSON.parse` does not tell of one object. */
interface Outline {
  readonly end: number;
  readonly keys: number;
  /** Where each object in its `items` starts. */
  readonly itemStarts: readonly number[];
}

/**
 * Reads one JSON object, or several in a row. Undefined for any other text, and where `JSON.parse` would hide
 * something: a repeated key, an integer that it rounds, or the spelling of a label that is no string.
 */
export function* parseJson(text: string): Steps<Documents | undefined> {
  const values: Documents["values"] = [];
  const itemLines = new WeakMap<object, number>();
  const lineAt = lineCounter(text);
  for (let start = skipSpace(text, 0); start < text.length; ) {
    const outline = text[start] === "{" && outlineAt(text, start);
    const value = outline && parseOrUndefined(text.slice(start, outline.end));
    if (!outline || !value || countKeys(value, "object") !== outline.keys) return undefined;
    const items = Array.isArray(value.items) ? value.items.filter(isRecord) : [];
    if (items.length !== outline.itemStarts.length || items.some((item) => "items" in item)) return undefined;
    values.push({ value, line: lineAt(start) });
    for (const [index, item] of items.entries()) itemLines.set(item, lineAt(outline.itemStarts[index] as number));
    start = skipSpace(text, outline.end);
    yield;
  }
  return { values, warnings: [], aliasBytes: 0, lineOf: (item) => itemLines.get(item) };
}

function skipSpace(text: string, from: number): number {
  let at = from;
  while (text[at] === " " || text[at] === "\n") at++;
  return at;
}

function parseOrUndefined(text: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined if the object does not end, or passes a limit. Whether it is valid is for `JSON.parse` to say. */
function outlineAt(text: string, start: number): Outline | undefined {
  const punctuation = /["{}[\]:,]/g;
  const itemStarts: number[] = [];
  let [depth, keys, tokens, lastString] = [0, 0, 0, 0];
  let isInItems = false;
  for (punctuation.lastIndex = start; punctuation.test(text); ) {
    const at = punctuation.lastIndex - 1;
    const char = text[at];
    if (char === '"') {
      lastString = at;
      punctuation.lastIndex = endOfString(text, at);
    } else if (char === ":") {
      keys++;
      if (depth === 1) isInItems = text.startsWith('"items"', lastString);
    } else if (char === "{" || char === "[") {
      if (++depth === 3 && isInItems && char === "{") itemStarts.push(at);
    } else if (char !== "," && --depth === 0) {
      return { end: at + 1, keys, itemStarts };
    }
    if (depth > limits.nesting / 2 || ++tokens > limits.documentTokens) break;
  }
  return undefined;
}

function endOfString(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at + 1;
  }
  return text.length;
}

/** The keys of all the maps in a value. NaN if it holds a scalar that must be read from its spelling. */
function countKeys(value: unknown, place: Place): number {
  if (typeof value === "string") return 0;
  const mayBeRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (place === "text" || mayBeRounded || Object.is(value, -0)) return Number.NaN;
  let keys = 0;
  if (Array.isArray(value))
    for (const item of value) keys += countKeys(item, place === "items" ? "object" : "elsewhere");
  else if (isRecord(value)) for (const key in value) keys += 1 + countKeys(value[key], placeOf(key, place));
  return keys;
}
