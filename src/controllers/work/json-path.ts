import { isRecord } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";

/** kubectl's JSONPath, without templates: fields, `*`, `..`, indexes, slices, unions and `[?(…)]` filters. */

export type Location = readonly (string | number)[];

export interface Match {
  readonly location: Location;
  readonly value: unknown;
}

export type JsonPath = (root: unknown) => Match[];
type Step = (match: Match) => Match[];

const longestPath = 1024;
const mostMatches = 10_000;
const quoted = `'[^']*'|"[^"]*"`;
const token = new RegExp(String.raw`(\.\.?)((?:\\.|[^.[\]\s\\])*)|\[((?:${quoted}|\[[^\]]*\]|[^\]'"[])*)\]`, "y");
const comparison = new RegExp(String.raw`^@((?:${quoted}|\\.|[^=!<>\s'"\\])*)\s*(?:(==|!=|<=|>=|<|>)\s*(.+))?$`, "s");

/** Throws a Problem for text that is no path. */
export function compileJsonPath(text: string): JsonPath {
  const invalid = (why: string): Problem => new Problem("InvalidJsonPath", `the path "${text.slice(0, 200)}" ${why}`);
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
  return (root) =>
    steps.reduce<Match[]>(
      (matches, step) => {
        const next: Match[] = [];
        for (const match of matches) {
          for (const found of step(match)) next.push(found);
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
  const keys = text
    .slice(1)
    .split("/")
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const step =
    (key: string): Step =>
    (match) =>
      children(match).filter(({ location }) => String(location.at(-1)) === key);
  return (root) => keys.reduce<Match[]>((matches, key) => matches.flatMap(step(key)), [{ location: [], value: root }]);
}

function children({ location, value }: Match): Match[] {
  const entries = Array.isArray(value) ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];
  return entries.map(([key, child]) => ({ location: [...location, key], value: child }));
}

function descendants(match: Match): Match[] {
  return [match, ...children(match).flatMap(descendants)];
}

function field(name: string): Step {
  return ({ location, value }) =>
    isRecord(value) && Object.hasOwn(value, name) ? [{ location: [...location, name], value: value[name] }] : [];
}

function items(match: Match): Match[] {
  return Array.isArray(match.value) ? children(match) : [];
}

function parseBracket(text: string): Step | undefined {
  if (text === "*" || text === "") return children;
  if (text.startsWith("?(") && text.endsWith(")")) return parseFilter(text.slice(2, -1).trim());
  const parts = (text.match(new RegExp(`(?:${quoted}|[^,])+`, "g")) ?? []).map((part) => parseSelector(part.trim()));
  const steps = parts.filter((step) => step !== undefined);
  return steps.length > 0 && steps.length === parts.length
    ? (match) => steps.flatMap((step) => step(match))
    : undefined;
}

function parseSelector(text: string): Step | undefined {
  if (new RegExp(`^(${quoted})$`).test(text)) return field(text.slice(1, -1).replace(/\\(.)/g, "$1"));
  if (/^-?\d+$/.test(text)) return (match) => [items(match).at(Number(text))].filter((found) => found !== undefined);
  const [isSlice, start, end, stride] = /^(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?$/.exec(text) ?? [];
  if (!isSlice) return undefined;
  return (match) =>
    items(match)
      .slice(Number(start ?? 0), end === undefined ? undefined : Number(end))
      .filter((_, index) => index % Number(stride ?? 1) === 0);
}

function parseFilter(text: string): Step | undefined {
  const [isFilter, left = "", operator, right = ""] = comparison.exec(text) ?? [];
  const expected = parseLiteral(right.trim());
  if (!isFilter || (operator && expected === undefined)) return undefined;
  const operand = compileJsonPath(left);
  return (match) =>
    items(match).filter(({ value }) => {
      const [found] = operand(value);
      return found !== undefined && (!operator || compare(found.value, operator, expected));
    });
}

function parseLiteral(text: string): string | number | boolean | undefined {
  if (new RegExp(`^(${quoted})$`).test(text)) return text.slice(1, -1);
  if (text === "true" || text === "false") return text === "true";
  return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : undefined;
}

function compare(actual: unknown, operator: string, expected: unknown): boolean {
  if (operator === "==" || operator === "!=") return (actual === expected) === (operator === "==");
  if (typeof actual !== typeof expected) return false;
  const [a, b] = [actual, expected] as [number, number];
  return { "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b }[operator] ?? false;
}
