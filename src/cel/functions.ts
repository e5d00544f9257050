import { isDeepStrictEqual } from "node:util";
import type { RE2JS } from "re2js";
import { cached } from "../api/collections.ts";
import type { CelBudget } from "./cost.ts";
import { compileRegexp } from "./regexp.ts";
import { regexpCost } from "./regexp-cost.ts";
import { entriesOf } from "./values.ts";

/** By signature. An error never quotes an operand, which may be a credential. */
export type Functions = Record<string, (...args: never[]) => unknown>;

/** The library's own `matches` uses JavaScript's regular expressions, which backtrack. Calls of it are given this name. */
export const linearMatches = "matchesInLinearTime";

/** A Placement takes any other error to mean that a cluster does not match. This much ends it with a message. */
const invalidPatternCost = 500_000;

type Ordered = bigint | number | string | boolean | Date;

/** Kubernetes' functions for strings, regular expressions, lists and sets, and OCM's for JSON and conditions. */
export function standardFunctions(budget: () => CelBudget): Functions {
  // A budget pays once for each pattern, whatever others have compiled, so that a result never depends on a cache.
  const paidFor = new WeakMap<CelBudget, Map<string, RE2JS>>();
  const patternOf = (source: string): RE2JS => {
    const patterns = cached(paidFor, budget(), () => new Map<string, RE2JS>());
    try {
      return cached(patterns, source, () => {
        budget().spend(regexpCost(source));
        return compileRegexp(source);
      });
    } catch (error) {
      budget().spend(invalidPatternCost);
      throw error;
    }
  };
  const findAll = (text: string, source: string, most = -1n): string[] => {
    const pattern = patternOf(source);
    const matcher = pattern.matcher(text);
    const found: string[] = [];
    for (let from = 0; found.length !== Number(most); from = matcher.end()) {
      // Each search may read to the end of the text.
      budget().spend(1 + ((text.length - from + 10) * pattern.programSize()) / 10);
      if (!matcher.find()) break;
      const isAtLastEnd = found.length > 0 && matcher.end() === from;
      if (!isAtLastEnd) found.push(matcher.group() ?? "");
    }
    return found;
  };
  const matches = (text: string, source: string): boolean => findAll(text, source, 1n).length > 0;
  const replace = (text: string, old: string, fresh: string, most = -1n): string => {
    let left = Number(most);
    return text.replaceAll(old, () => {
      budget().spend(1 + fresh.length / 10);
      return most < 0n || left-- > 0 ? fresh : old;
    });
  };
  const includes = (list: unknown[], item: unknown): boolean => list.some((each) => isEqual(each, item));
  const contains = (list: unknown[], items: unknown[]): boolean => items.every((item) => includes(list, item));
  return {
    [`string.${linearMatches}(string): bool`]: matches,
    [`${linearMatches}(string, string): bool`]: matches,
    "string.find(string): string": (text: string, source: string) => findAll(text, source, 1n)[0] ?? "",
    "string.findAll(string): list<string>": findAll,
    "string.findAll(string, int): list<string>": findAll,
    "string.replace(string, string): string": replace,
    "string.replace(string, string, int): string": replace,
    "string.charAt(int): string": charAt,
    "string.reverse(): string": (text: string) => [...text].reverse().join(""),
    "string.format(list): string": format,
    "StringsNamespace.quote(string): string": (_: unknown, text: string) => JSON.stringify(text),
    "string(google.protobuf.Timestamp): string": (time: Date) => time.toISOString().replace(/\.?0+Z$/, "Z"),
    "string(google.protobuf.Duration): string": String,
    "int(google.protobuf.Timestamp): int": (time: Date) => BigInt(Math.floor(time.getTime() / 1000)),
    "int(uint): int": (value: { value: bigint }) => value.value,

    "list.isSorted(): bool": (list: Ordered[]) => list.every((item, at) => !(item < (list[at - 1] ?? item))),
    "list.min(): dyn": (list: Ordered[]) => extreme(list, (item, best) => item < best),
    "list.max(): dyn": (list: Ordered[]) => extreme(list, (item, best) => item > best),
    "list.sum(): dyn": sum,
    "list.indexOf(dyn): int": (list: unknown[], item: unknown) => BigInt(list.findIndex((each) => isEqual(each, item))),
    "list.lastIndexOf(dyn): int": (list: unknown[], item: unknown) =>
      BigInt(list.findLastIndex((each) => isEqual(each, item))),
    "SetsNamespace.contains(list, list): bool": (_: unknown, a: unknown[], b: unknown[]) => contains(a, b),
    "SetsNamespace.equivalent(list, list): bool": (_: unknown, a: unknown[], b: unknown[]) =>
      contains(a, b) && contains(b, a),
    "SetsNamespace.intersects(list, list): bool": (_: unknown, a: unknown[], b: unknown[]) =>
      a.some((item) => includes(b, item)),

    "string.parseJSON(): dyn": (text: string) => {
      budget().spend(text.length / 2);
      try {
        // Every number is a double, as in OCM.
        return JSON.parse(text, (_, value) =>
          value && typeof value === "object" && !Array.isArray(value) ? new Map(Object.entries(value)) : value,
        );
      } catch {
        throw new Error("parseJSON was given text that is not JSON");
      }
    },
    "hasConditions(dyn): bool": (status: unknown) => {
      const conditions = entriesOf(status)?.get("conditions");
      return Array.isArray(conditions) && conditions.length > 0;
    },
  };
}

function isEqual(a: unknown, b: unknown): boolean {
  return typeof a === "object" ? isDeepStrictEqual(entriesOf(a) ?? a, entriesOf(b) ?? b) : a === b;
}

function extreme(list: Ordered[], beats: (item: Ordered, best: Ordered) => boolean): Ordered {
  if (list.length === 0) throw new Error("an empty list has no min or max");
  return list.reduce((best, item) => (beats(item, best) ? item : best));
}

function sum(list: unknown[]): bigint | number {
  if (list.every((item) => typeof item === "bigint")) return list.reduce((a, b) => a + b, 0n);
  if (list.every((item) => typeof item === "bigint" || typeof item === "number"))
    return list.reduce((a: number, b) => a + Number(b), 0);
  throw new Error("sum takes a list of numbers");
}

function charAt(text: string, index: bigint): string {
  const characters = [...text];
  if (index < 0 || index > characters.length) throw new Error("the index of charAt is out of range");
  return characters[Number(index)] ?? "";
}

function format(template: string, values: unknown[]): string {
  let next = 0;
  return template.replace(/%(?:\.(\d\d?))?(.?)/g, (_, precision: string | undefined, verb: string) => {
    if (verb === "%") return "%";
    if (next === values.length) throw new Error("format has more clauses than values");
    const value = values[next++];
    if (verb === "s") return display(value);
    if (verb === "d" && typeof value === "bigint") return String(value);
    if (verb === "f" && ["bigint", "number"].includes(typeof value))
      return Number(value).toFixed(Number(precision ?? 6));
    throw new Error("format takes %s, %d for an int, and %f for a number");
  });
}

function display(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(display).join(", ")}]`;
  const entries = entriesOf(value);
  if (!entries) return value instanceof Date ? value.toISOString() : String(value);
  return `{${[...entries]
    .map(([key, item]) => `${key}: ${display(item)}`)
    .sort()
    .join(", ")}}`;
}
