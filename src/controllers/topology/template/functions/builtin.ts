import { hex, show, sprint, sprintf } from "../format.ts";
import { Fault } from "../limits.ts";
import { compareText, isNil, isTrue, typeName, type Value } from "../values.ts";
import { accept, define, shallow, type TemplateFunction, type TemplateFunctions } from "./define.ts";

/** The functions of text/template itself. Sprig replaces `slice` with one for lists. */

function incompatible(a: Value, b: Value): Fault {
  const numbers = [a, b].every((value) => typeof value === "number" || typeof value === "bigint");
  const hint = numbers ? "; a variable's number is a float64, so write 1.0 for 1, or convert it with int" : "";
  return new Fault(`cannot compare ${typeName(a)} with ${typeName(b)}${hint}`);
}

function equal(a: Value, b: Value): boolean {
  if (isNil(a) || isNil(b)) return isNil(a) && isNil(b);
  if (typeName(a) !== typeName(b) || Array.isArray(a) || a instanceof Map) throw incompatible(a, b);
  return a === b;
}

function less(a: Value, b: Value): boolean {
  if (typeof a === "string" && typeof b === "string") return compareText(a, b) < 0;
  if (typeof a === "number" && typeof b === "number") return a < b;
  if (typeof a === "bigint" && typeof b === "bigint") return a < b;
  throw incompatible(a, b);
}

function firstThatIs(truth: boolean): TemplateFunction {
  return define(["any", "lazy"], (first, rest) =>
    rest.reduce<Value>((value, next) => (isTrue(value) === truth ? value : next()), first),
  );
}

function indexInto(holder: Value, key: Value, position: number): Value {
  if (holder instanceof Map) return holder.get(accept("string", key, position)) ?? null;
  if (typeof holder !== "string" && !Array.isArray(holder)) throw new Fault(`cannot index ${typeName(holder)}`);
  const items = typeof holder === "string" ? Buffer.from(holder) : holder;
  const index = accept("int", key, position);
  if (index < 0 || index >= items.length) throw new Fault(`index ${index} is out of range`);
  return Array.isArray(items) ? items[index] : BigInt(items.readUInt8(index));
}

function escaper(special: RegExp, replace: (character: string) => string): TemplateFunction {
  return define(["rest"], (values) => sprint(values.map((value) => value ?? "<no value>")).replace(special, replace));
}

const entities: Readonly<Record<string, string>> = { "<": "&lt;", ">": "&gt;", "&": "&amp;", "\0": "\ufffd" };

export const builtinFunctions: TemplateFunctions = {
  and: shallow(firstThatIs(false)),
  or: shallow(firstThatIs(true)),
  not: shallow(define(["any"], (value) => !isTrue(value))),
  eq: define(["any", "any", "rest"], (a, b, more) => [b, ...more].some((each) => equal(a, each))),
  ne: define(["any", "any"], (a, b) => !equal(a, b)),
  lt: define(["any", "any"], less),
  le: define(["any", "any"], (a, b) => less(a, b) || equal(a, b)),
  gt: define(["any", "any"], (a, b) => !less(a, b) && !equal(a, b)),
  ge: define(["any", "any"], (a, b) => !less(a, b)),
  len: shallow(
    define(["any"], (value) => {
      if (typeof value === "string") return BigInt(Buffer.byteLength(value));
      if (Array.isArray(value)) return BigInt(value.length);
      if (value instanceof Map) return BigInt(value.size);
      throw new Fault(`${typeName(value)} has no length`);
    }),
  ),
  index: shallow(
    define(["any", "rest", "budget"], (holder, keys, budget) => {
      if (isNil(holder)) throw new Fault("cannot index <nil>");
      return keys.reduce<Value>((value, key, at) => {
        if (typeof value === "string") budget.spend(value.length >> 4);
        return indexInto(value, key, at + 2);
      }, holder);
    }),
  ),
  call: define(["any", "rest"], (value) => {
    throw new Fault(`${typeName(value)} is not a function`);
  }),
  print: define(["rest"], sprint),
  println: define(["rest"], (values) => `${values.map(show).join(" ")}\n`),
  printf: define(["string", "rest", "budget"], sprintf),
  html: escaper(/[<>&'"\0]/g, (character) => entities[character] ?? `&#${character.charCodeAt(0)};`),
  js: escaper(/[\\'"<>&=]|[^\p{L}\p{M}\p{N}\p{P}\p{S} \x7f]/gu, (character) =>
    "\\'\"".includes(character) ? `\\${character}` : `\\u${hex(character.codePointAt(0) as number, 4).toUpperCase()}`,
  ),
  urlquery: escaper(/[^\w.~-]/gu, (character) =>
    character === " " ? "+" : Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"),
  ),
};
