import { Version } from "../../../../manifest/helm-version.ts";
import { show } from "../format.ts";
import { type Budget, checkDepth, Fault } from "../limits.ts";
import { type Dict, deepEqual, isNil, isTrue, sortedEntries, typeName, type Value, weigh } from "../values.ts";
import { accept, define, shallow, type TemplateFunction, type TemplateFunctions } from "./define.ts";
import { toInt } from "./numbers.ts";

const dicts = (values: readonly Value[], firstPosition: number): Dict[] =>
  values.map((value, index) => accept("dict", value, firstPosition + index));
const strings = (values: readonly Value[], firstPosition: number): string[] =>
  values.map((value, index) => accept("string", value, firstPosition + index));

function holds(list: readonly Value[], item: Value, budget: Budget): boolean {
  return list.some((each) => {
    weigh(item, budget);
    return deepEqual(each, item);
  });
}

function copy(value: Value): Value {
  if (Array.isArray(value)) return value.map(copy);
  return value instanceof Map ? new Map([...value].map(([key, item]) => [key, copy(item)])) : value;
}

function merger(overwrite: boolean): TemplateFunction {
  // The two maps may share parts, so the merge itself can tie a loop: it counts its own depth and steps.
  const merge = (target: Dict, source: Dict, budget: Budget, depth: number): Dict => {
    checkDepth(depth, "a value holds itself, or is nested");
    budget.spend(source.size);
    for (const [key, item] of [...source]) {
      const existing = target.get(key);
      if (existing instanceof Map && item instanceof Map) merge(existing, item, budget, depth + 1);
      else if (overwrite || (!isTrue(existing) && !isNil(item))) target.set(key, item);
    }
    return target;
  };
  return define(["dict", "rest", "budget"], (target, sources, budget) =>
    dicts(sources, 2).reduce((merged, source) => merge(merged, source, budget, 0), target),
  );
}

function kindOf(value: Value): string {
  if (isNil(value)) return "invalid";
  if (Array.isArray(value)) return "slice";
  if (value instanceof Map) return "map";
  return value instanceof Version ? "ptr" : typeName(value);
}

const list = shallow(define(["rest"], (items) => items));
const append = define(["list", "any"], (items, item) => [...items, item]);

export const collectionFunctions: TemplateFunctions = {
  default: shallow(define(["any", "rest"], (fallback, [given]) => (isTrue(given) ? given : fallback))),
  empty: shallow(define(["any"], (value) => !isTrue(value))),
  coalesce: shallow(define(["rest"], (values) => values.find(isTrue))),
  all: shallow(define(["rest"], (values) => values.every(isTrue))),
  any: shallow(define(["rest"], (values) => values.some(isTrue))),
  ternary: shallow(define(["any", "any", "bool"], (yes, no, condition) => (condition ? yes : no))),
  fail: define(["string"], (message) => {
    throw new Fault(message.slice(0, 500));
  }),
  kindOf: shallow(define(["any"], kindOf)),
  kindIs: shallow(define(["string", "any"], (kind, value) => kindOf(value) === kind)),
  typeOf: shallow(define(["any"], typeName)),
  typeIs: shallow(define(["string", "any"], (type, value) => typeName(value) === type)),
  deepEqual: define(["any", "any"], deepEqual),
  deepCopy: define(["any"], copy),

  list,
  tuple: list,
  append,
  push: append,
  prepend: define(["list", "any"], (items, item) => [item, ...items]),
  first: shallow(define(["list"], (items) => items[0])),
  last: shallow(define(["list"], (items) => items.at(-1))),
  rest: define(["list"], (items) => items.slice(1)),
  initial: define(["list"], (items) => items.slice(0, -1)),
  reverse: define(["list"], (items) => items.toReversed()),
  compact: define(["list"], (items) => items.filter(isTrue)),
  concat: define(["rest"], (lists) => lists.flatMap((items, index) => accept("list", items, index + 1))),
  has: define(["any", "any", "budget"], (item, items, budget) => holds(accept("list", items ?? [], 2), item, budget)),
  without: define(["list", "rest", "budget"], (items, unwanted, budget) =>
    items.filter((item) => !holds(unwanted, item, budget)),
  ),
  uniq: define(["list", "budget"], (items, budget) => {
    const kept: Value[] = [];
    for (const item of items) if (!holds(kept, item, budget)) kept.push(item);
    return kept;
  }),
  slice: define(["list", "rest"], (items, bounds) => {
    if (items.length === 0) return null;
    const [start = 0, end = items.length] = bounds.map((bound) => Number(toInt(bound)));
    if (start < 0 || start > end || end > items.length) throw new Fault(`${start} to ${end} is out of range`);
    return items.slice(start, end);
  }),
  chunk: define(["int", "list"], (size, items) => {
    if (size < 1) throw new Fault("the size must be at least 1");
    return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
  }),

  dict: define(["rest"], (values) => {
    const dict: Dict = new Map();
    for (let at = 0; at < values.length; at += 2) {
      dict.set(show(values[at]), at + 1 < values.length ? (values[at + 1] ?? null) : "");
    }
    return dict;
  }),
  get: shallow(define(["dict", "string"], (dict, key) => (dict.has(key) ? dict.get(key) : ""))),
  set: shallow(
    define(["any", "string", "any"], (dict, key, value) => {
      if (isNil(dict)) throw new Fault("argument 1 must be a dict, but is not set");
      return accept("dict", dict, 1).set(key, value ?? null);
    }),
  ),
  unset: shallow(
    define(["dict", "string"], (dict, key) => {
      dict.delete(key);
      return dict;
    }),
  ),
  hasKey: shallow(define(["dict", "string"], (dict, key) => dict.has(key))),
  // Go gives these two in random order; sorted is one such order, and keeps a plan repeatable.
  keys: define(["rest"], (values) => dicts(values, 1).flatMap((dict) => sortedEntries(dict).map(([key]) => key))),
  values: define(["dict"], (dict) => sortedEntries(dict).map(([, item]) => item)),
  pluck: define(["string", "rest"], (key, values) =>
    dicts(values, 2).flatMap((dict) => (dict.has(key) ? [dict.get(key)] : [])),
  ),
  pick: define(["dict", "rest"], (dict, keys) => {
    const wanted = new Set(strings(keys, 2));
    return new Map([...dict].filter(([key]) => wanted.has(key)));
  }),
  omit: define(["dict", "rest"], (dict, keys) => {
    const unwanted = new Set(strings(keys, 2));
    return new Map([...dict].filter(([key]) => !unwanted.has(key)));
  }),
  dig: shallow(
    define(["any", "any", "any", "rest"], (first, second, third, more) => {
      const all = [first, second, third, ...more];
      let value = all.at(-1);
      for (const key of strings(all.slice(0, -2), 1)) {
        if (!(value instanceof Map)) throw new Fault(`cannot look for a key in ${typeName(value)}`);
        if (!value.has(key)) return all.at(-2);
        value = value.get(key);
      }
      return value;
    }),
  ),
  merge: merger(false),
  mergeOverwrite: merger(true),
};
