import { parseJsonPointer } from "../../api/field-path.ts";
import { isRecord } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";

/** kubectl's JSONPath, without templates: fields, `*`, `..`, indexes, slices, unions and `[?(…)]` filters. */

export type JsonLocation = readonly (string | number)[];

export interface Match {
  readonly location: JsonLocation;
  readonly value: unknown;
}

export type JsonPath = (root: unknown) => Match[];
/** Counts the values that one search visits, its filters' searches included. It throws when they are too many. */
type Meter = (values: number, depth: number) => void;
type Step = (match: Match, meter: Meter) => Match[];

const longestPath = 1024;
const mostMatches = 10_000;
const mostVisits = 250_000;
const deepest = 200;
const quoted = String.raw`'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"`;
const token = new RegExp(String.raw`(\.\.?)((?:\\.|[^.[\]\s\\])*)|\[((?:${quoted}|\[[^\]]*\]|[^\]'"[])*)\]`, "y");
const comparison = new RegExp(String.raw`^@((?:${quoted}|\\.|[^=!<>\s'"\\])*)\s*(?:(==|!=|<=|>=|<|>)\s*(.+))?$`, "s");

function problemWith(text: string, why: string): Problem {
  return new Problem("InvalidJsonPath", `the path "${text.slice(0, 200)}" ${why}`);
}

function meterFor(text: string): Meter {
  let visits = 0;
  return (values, depth) => {
    // Each match has a copy of its location, so a deep one costs more.
    visits += values * (1 + (depth >> 3));
    if (depth > deepest) throw problemWith(text, `searches more than ${deepest} levels deep`);
    if (visits > mostVisits) throw problemWith(text, "searches too much; name the fields in place of .. and *");
  };
}

/** Throws a Problem for text that is no path. So does the result, for a search that goes beyond the limits. */
export function compileJsonPath(text: string): JsonPath {
  const search = compileSearch(text);
  return (root) => search(root, meterFor(text));
}

function compileSearch(text: string): (root: unknown, meter: Meter) => Match[] {
  const invalid = (why: string): Problem => problemWith(text, why);
  if (text.length > longestPath) throw invalid(`is longer than ${longestPath} characters`);
  const source = text
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .replace(/^\$/, "")
    .replace(/^(?=[^.[])/, ".");
  const steps: Step[] = [];
  for (let at = 0; at < source.length; ) {
    token.lastIndex = at;
    const [whole, dots, name, bracket] = token.exec(source) ?? [];
    if (!whole) throw invalid(`cannot be read from "${source.slice(at, at + 20)}" on`);
    at += whole.length;
    if (dots === "..") steps.push(descendants);
    if (name) steps.push(name === "*" ? children : field(name.replace(/\\(.)/g, "$1")));
    if (bracket === undefined) continue;
    const step = parseBracket(bracket.trim());
    if (!step) throw invalid(`has a bracket that is no index, slice, quoted name or filter: [${bracket.slice(0, 40)}]`);
    steps.push(step);
  }
  return (root, meter) =>
    steps.reduce<Match[]>(
      (matches, step) => {
        const next: Match[] = [];
        for (const match of matches) {
          meter(1, 0);
          for (const found of step(match, meter)) next.push(found);
          if (next.length > mostMatches) throw invalid(`matches more than ${mostMatches} values`);
        }
        return next;
      },
      [{ location: [], value: root }],
    );
}

/** RFC 6901, as in `/spec/containers/0/image`. */
export function compileJsonPointer(text: string): JsonPath {
  if (!text.startsWith("/"))
    throw new Problem("InvalidJsonPath", `the pointer "${text.slice(0, 200)}" must start with a slash`);
  const keys = parseJsonPointer(text);
  const step =
    (key: string) =>
    (match: Match): Match[] =>
      children(match, meterFor(text)).filter(({ location }) => String(location.at(-1)) === key);
  return (root) => keys.reduce<Match[]>((matches, key) => matches.flatMap(step(key)), [{ location: [], value: root }]);
}

function children({ location, value }: Match, meter: Meter): Match[] {
  const entries = Array.isArray(value) ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];
  meter(entries.length, location.length);
  return entries.map(([key, child]) => ({ location: [...location, key], value: child }));
}

function descendants(match: Match, meter: Meter): Match[] {
  return [match, ...children(match, meter).flatMap((child) => descendants(child, meter))];
}

function field(name: string): Step {
  return ({ location, value }) =>
    isRecord(value) && Object.hasOwn(value, name) ? [{ location: [...location, name], value: value[name] }] : [];
}

function items(match: Match, meter: Meter): Match[] {
  return Array.isArray(match.value) ? children(match, meter) : [];
}

function parseBracket(text: string): Step | undefined {
  if (text === "*" || text === "") return children;
  if (text.startsWith("?(") && text.endsWith(")")) return parseFilter(text.slice(2, -1).trim());
  const parts = (text.match(new RegExp(`(?:${quoted}|[^,])+`, "g")) ?? []).map((part) => parseSelector(part.trim()));
  const steps = parts.filter((step) => step !== undefined);
  return steps.length > 0 && steps.length === parts.length
    ? (match, meter) => steps.flatMap((step) => step(match, meter))
    : undefined;
}

function parseSelector(text: string): Step | undefined {
  if (new RegExp(`^(${quoted})$`).test(text)) return field(text.slice(1, -1).replace(/\\(.)/g, "$1"));
  if (/^-?\d+$/.test(text))
    return (match, meter) => [items(match, meter).at(Number(text))].filter((found) => found !== undefined);
  const [isSlice, start, end, stride] = /^(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?$/.exec(text) ?? [];
  if (!isSlice) return undefined;
  return (match, meter) =>
    items(match, meter)
      .slice(Number(start ?? 0), end === undefined ? undefined : Number(end))
      .filter((_, index) => index % Number(stride ?? 1) === 0);
}

function parseFilter(text: string): Step | undefined {
  const [isFilter, left = "", operator, right = ""] = comparison.exec(text) ?? [];
  const expected = parseLiteral(right.trim());
  if (!isFilter || (operator && expected === undefined)) return undefined;
  const operand = compileSearch(left);
  return (match, meter) =>
    items(match, meter).filter(({ value }) => {
      const [found] = operand(value, meter);
      return found !== undefined && (!operator || compare(found.value, operator, expected));
    });
}

function parseLiteral(text: string): string | number | boolean | undefined {
  if (new RegExp(`^(${quoted})$`).test(text)) return text.slice(1, -1).replace(/\\(["'\\])/g, "$1");
  if (text === "true" || text === "false") return text === "true";
  return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : undefined;
}

function compare(actual: unknown, operator: string, expected: unknown): boolean {
  if (operator === "==" || operator === "!=") return (actual === expected) === (operator === "==");
  if (typeof actual !== typeof expected) return false;
  const [a, b] = [actual, expected] as [number, number];
  return { "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b }[operator] ?? false;
}
