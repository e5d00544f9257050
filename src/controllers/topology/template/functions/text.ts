import { posix } from "node:path";
import { quote, show } from "../format.ts";
import { type Budget, checkLength, Fault } from "../limits.ts";
import { compareText, isNil, type Value } from "../values.ts";
import { define, type TemplateFunction, type TemplateFunctions } from "./define.ts";

const present = (values: readonly Value[]): string[] => values.filter((value) => !isNil(value)).map(show);
const toStrings = (value: Value): string[] => present(Array.isArray(value) ? value : [value]);
const transform = (change: (text: string) => string): TemplateFunction => define(["string"], change);

/** Go counts and cuts strings in bytes. */
function cut(text: string, start: number, end?: number): string {
  return Buffer.from(text).subarray(start, end).toString();
}

/** For a function that looks for its first argument in its last, which at worst takes the product of their lengths. */
function searching(definition: TemplateFunction): TemplateFunction {
  return {
    parameters: ["budget", ...definition.parameters],
    run(budget: Budget, ...args: Value[]) {
      budget.spend(Math.floor((String(args[0]).length * String(args.at(-1)).length) / 1024));
      return definition.run(...(args as never));
    },
  };
}

function join(parts: readonly string[], separator: string): string {
  checkLength(parts.length * separator.length);
  return parts.join(separator);
}

function split(separator: string, text: string, most = -1): string[] {
  const parts = separator === "" ? [...text] : text.split(separator);
  if (most < 0 || parts.length <= most) return parts;
  return most === 0 ? [] : [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)];
}

function numbered(parts: readonly string[]): Value {
  return new Map(parts.map((part, index) => [`_${index}`, part]));
}

function repeat(times: number, text: string): string {
  if (times < 0) throw new Fault("the count is negative");
  checkLength(times * text.length);
  return text.repeat(times);
}

function indent(width: number, text: string): string {
  const margin = repeat(width, " ");
  return margin + join(text.split("\n"), `\n${margin}`);
}

function trimAll(characters: string, text: string): string {
  const unwanted = new Set(characters);
  const all = [...text];
  const kept = (character: string): boolean => !unwanted.has(character);
  return all.slice(Math.max(all.findIndex(kept), 0), all.findLastIndex(kept) + 1).join("");
}

/** Go maps one character to one, so ß stays as it is. */
function eachCharacter(text: string, change: (character: string) => string): string {
  return text.replace(/[\0-\x7f]+|./gsu, (run) => (change(run).length === run.length ? change(run) : run));
}

const upper = (text: string): string => eachCharacter(text, (run) => run.toUpperCase());
const lower = (text: string): string => eachCharacter(text, (run) => run.toLowerCase());

function delimited(text: string, delimiter: string): string {
  const boundary = /(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\d])(?=\p{Lu}\p{Ll})|[-_\s]/gu;
  return lower(text.replace(boundary, delimiter));
}

function clean(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/s, "");
}

export const textFunctions: TemplateFunctions = {
  toString: define(["any"], show),
  toStrings: define(["any"], toStrings),
  quote: define(["rest"], (values) =>
    present(values)
      .map((text) => quote(text))
      .join(" "),
  ),
  squote: define(["rest"], (values) =>
    present(values)
      .map((text) => `'${text}'`)
      .join(" "),
  ),
  cat: define(["rest"], (values) => present(values).join(" ")),
  upper: transform(upper),
  lower: transform(lower),
  title: transform((text) => text.replace(/(?<![\p{L}\p{N}_])\p{L}/gu, upper)),
  untitle: transform((text) => text.replace(/(?<!\S)\p{L}/gu, lower)),
  snakecase: transform((text) => delimited(text, "_")),
  kebabcase: transform((text) => delimited(text, "-")),
  camelcase: transform((text) => text.replace(/(?:^|(?<=[^-_\s])[-_\s])([^-_\s])/gu, (_, first) => upper(first))),
  nospace: transform((text) => text.replace(/\s/g, "")),
  initials: transform((text) => text.match(/(?<!\S)\S/gu)?.join("") ?? ""),
  trim: transform((text) => text.trim()),
  trimAll: define(["string", "string"], trimAll),
  trimall: define(["string", "string"], trimAll),
  trimPrefix: define(["string", "string"], (prefix, text) =>
    text.startsWith(prefix) ? text.slice(prefix.length) : text,
  ),
  trimSuffix: define(["string", "string"], (suffix, text) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  contains: searching(define(["string", "string"], (part, text) => text.includes(part))),
  hasPrefix: define(["string", "string"], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: define(["string", "string"], (suffix, text) => text.endsWith(suffix)),
  replace: searching(
    define(["string", "string", "string"], (old, fresh, text) =>
      join(old === "" ? ["", ...text, ""] : text.split(old), fresh),
    ),
  ),
  repeat: define(["int", "string"], repeat),
  indent: define(["int", "string"], indent),
  nindent: define(["int", "string"], (width, text) => `\n${indent(width, text)}`),
  trunc: define(["int", "string"], (length, text) => (length < 0 ? cut(text, length) : cut(text, 0, length))),
  abbrev: define(["int", "string"], (width, text) =>
    width < 4 || Buffer.byteLength(text) <= width ? text : `${cut(text, 0, width - 3)}...`,
  ),
  substr: define(["int", "int", "string"], (start, end, text) => {
    const length = Buffer.byteLength(text);
    const stop = start >= 0 && (end < 0 || end > length) ? length : end;
    if (stop > length || Math.max(start, 0) > stop) throw new Fault(`${start} to ${end} is out of range`);
    return cut(text, Math.max(start, 0), stop);
  }),
  plural: define(["string", "string", "int"], (one, many, amount) => (amount === 1 ? one : many)),
  join: define(["string", "any"], (separator, value) => join(toStrings(value), separator)),
  splitList: searching(define(["string", "string"], split)),
  split: searching(define(["string", "string"], (separator, text) => numbered(split(separator, text)))),
  splitn: searching(
    define(["string", "int", "string"], (separator, most, text) => numbered(split(separator, text, most))),
  ),
  sortAlpha: define(["any"], (value) => (Array.isArray(value) ? toStrings(value).sort(compareText) : [show(value)])),
  base: transform((path) => (path === "" ? "." : posix.basename(path) || "/")),
  dir: transform((path) => clean(path.slice(0, path.lastIndexOf("/") + 1))),
  ext: transform((path) => (path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : "")),
  clean: transform(clean),
  isAbs: define(["string"], (path) => path.startsWith("/")),
};
