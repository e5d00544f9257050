import { isDeepStrictEqual } from "node:util";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { annotations, labels } from "../../api/keys.ts";
import { isRecord, type KubeObject, refOf } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { isSecret } from "./kinds.ts";
import { timePattern } from "./time-pattern.ts";

/**
 * Values that a chart makes up afresh on every render, such as passwords. An annotation says where they are and never
 * what they are. They are no part of a declaration's hash, and once the object exists its own are kept.
 */

export interface GeneratedValue {
  path: Path;
  /** The generated segments of a text. Without them, the whole value is generated. */
  spans?: Span[];
}

/** Map keys, list indexes, and list items by name. */
export type Path = (string | number | { name: string })[];
export type Span = [start: number, end: number];

export const pemBlock = /-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----/;

const markPath = ["metadata", "annotations", annotations.generated];

export function markGenerated(object: KubeObject, values: readonly GeneratedValue[]): KubeObject {
  return values.length > 0 ? withValueAt(object, markPath, JSON.stringify(values)) : object;
}

export function generatedValuesOf(object: KubeObject): GeneratedValue[] {
  const mark = valueAt(object, markPath);
  if (typeof mark !== "string") return [];
  try {
    const values: unknown = JSON.parse(mark);
    if (!Array.isArray(values) || !values.every(isGeneratedValue)) return [];
    return values.filter(({ path }) => mayBeGenerated(path) && read(object, path) !== undefined);
  } catch {
    return [];
  }
}

/** Not a schema, since `fleetsync render` would take longer to load zod than to render. */
function isGeneratedValue(value: unknown): value is GeneratedValue {
  const { path, spans = [] } = isRecord(value) ? value : { path: undefined };
  const isSpan = (span: unknown): boolean => Array.isArray(span) && span.length === 2 && span.every(isIndex);
  return isPath(path) && Array.isArray(spans) && spans.every(isSpan);
}

const isIndex = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;

export function isPath(path: unknown): path is Path {
  const isStep = (step: unknown): boolean => isIndex(step) || typeof (isRecord(step) ? step.name : step) === "string";
  return Array.isArray(path) && path.length > 0 && path.every(isStep);
}

export function hasGeneratedValues({ object }: { object: KubeObject }): boolean {
  return generatedValuesOf(object).length > 0;
}

/** An object's identity and our marks are never taken from the live object. */
export function mayBeGenerated([first, second, key]: Path): boolean {
  if (first !== "metadata") return first !== "kind" && first !== "apiVersion";
  const isOurs = typeof key !== "string" || key.startsWith("fleetsync.io/") || key === annotations.hostingSubscription;
  return (second === "labels" || second === "annotations") && !isOurs;
}

/** What is the same in every render of the object. */
export function withoutGenerated(object: KubeObject): KubeObject {
  return generatedValuesOf(object).reduce(
    (masked, { path, spans }) => write(masked, path, spans ? around(textAt(object, path) ?? "", spans) : null),
    withValueAt(object, markPath, undefined),
  );
}

/**
 * `body` with the generated values that `live` already has. The text around them still comes from `body`.
 * Throws a Problem rather than replace a value that `live` holds but that cannot be found in it.
 */
export function keepGenerated(body: KubeObject, live: KubeObject): KubeObject {
  const values = generatedValuesOf(body);
  const found = values.map(({ path, spans }) => (spans ? recoverAt(body, live, path, spans) : []));
  // A password that is new to one field, but already lives in another, must be the same in both.
  const known = new Map(found.flat().flatMap(({ fresh, kept }) => (kept ? [[fresh, kept] as const] : [])));

  return values.reduce((result, { path, spans }, index) => {
    if (!spans) return write(result, path, read(live, path) ?? read(body, path));
    const own = found[index] ?? [];
    const mayBeLost = own.filter(({ kept }) => kept).length < countHeld(live, path);
    const segments = own.map(({ fresh, kept }, at) => {
      const value = kept ?? known.get(fresh);
      // Nothing depends on a time as it does on a password.
      if (value || !mayBeLost || timePattern.test(fresh)) return value ?? fresh;
      const recovered = recoverByEnd(body, live, path, spans[at] as Span, new Set(known.values()));
      if (!recovered) throw lost(path);
      known.set(fresh, recovered);
      return recovered;
    });
    const text = around(textAt(body, path) ?? "", spans)
      .map((part, at) => part + (segments[at] ?? ""))
      .join("");
    return write(result, path, isEncoded(body, path) ? Buffer.from(text, "latin1").toString("base64") : text);
  }, body);
}

/** Like `keepGenerated`, but it takes each field whole, and so neither searches a live text nor copies from it. */
export function keepGeneratedFields(body: KubeObject, live: KubeObject): KubeObject {
  return generatedValuesOf(body).reduce(
    (result, { path }) => write(result, path, read(live, path) ?? read(body, path)),
    body,
  );
}

/** A text field's content. A Secret's data is decoded, one character to a byte. */
export function textAt(object: KubeObject, path: Path): string | undefined {
  const value = read(object, path);
  if (typeof value !== "string") return undefined;
  return isEncoded(object, path) ? Buffer.from(value, "base64").toString("latin1") : value;
}

/** The stable text before, between and after the spans. */
export function around(text: string, spans: readonly Span[]): string[] {
  return [...spans, [text.length]].map(([start], index) => text.slice(spans[index - 1]?.[1] ?? 0, start));
}

interface Segment {
  readonly fresh: string;
  readonly kept: string | undefined;
}

function recoverAt(body: KubeObject, live: KubeObject, path: Path, spans: Span[]): Segment[] {
  const text = textAt(body, path) ?? "";
  const siblings = spans[0]?.[0] ? placesIn(live, path).filter((place) => place !== path) : [];
  const attempts = [path, ...siblings].map((place) => recover(text, spans, textAt(live, place) ?? ""));
  return attempts.find((segments) => segments.some(({ kept }) => kept)) ?? (attempts[0] as Segment[]);
}

/** Finds each generated segment in the live text, by what stands before and after it on its line. */
function recover(text: string, spans: Span[], liveText: string): Segment[] {
  const live = `\n${liveText}`;
  const parts = around(text, spans);
  let cursor = 0;
  return spans.map(([start, end], index) => {
    const fresh = text.slice(start, end);
    const before = `${index === 0 ? "\n" : ""}${parts[index]}`;
    const starts = leadsOf(before).map((lead) => {
      // What leads to one place only may have moved anywhere. Otherwise the order decides.
      const isUnique = `\n${text}`.split(lead, 3).length === 2;
      const at = live.indexOf(lead, isUnique ? 0 : cursor);
      return at >= 0 && (isUnique || lead === before || lead.includes("\n")) ? at + lead.length : undefined;
    });
    const from = starts.find((at) => at !== undefined);
    if (from === undefined) return { fresh, kept: undefined };

    const rest = live.slice(from);
    const kept = rest.slice(0, lengthOfSegment(rest, fresh, parts[index + 1] ?? ""));
    cursor = from + kept.length;
    return { fresh, kept: kept || undefined };
  });
}

/** A text's place, or every place in its list, since an argument such as --token=… may have moved. */
function placesIn(object: KubeObject, path: Path): Path[] {
  const parent = path.slice(0, -1);
  const list = read(object, parent);
  return Array.isArray(list) ? list.map((_, index) => [...parent, index]) : [path];
}

/** How many generated values a live text holds. One that another tool wrote may hold any number. */
function countHeld(live: KubeObject, path: Path): number {
  if (!textAt(live, path)) return 0;
  const marked = generatedValuesOf(live);
  if (marked.length === 0 && !live.metadata.labels?.[labels.managed]) return Number.POSITIVE_INFINITY;
  return marked.find((value) => isDeepStrictEqual(value.path, path))?.spans?.length ?? 0;
}

/** For when the text before a segment has changed: finds it by its length, its delimiters and the text after it. */
function recoverByEnd(
  body: KubeObject,
  live: KubeObject,
  path: Path,
  [start, end]: Span,
  taken: ReadonlySet<string>,
): string | undefined {
  const linesOf = (object: KubeObject): string =>
    `\n${placesIn(object, path)
      .map((place) => textAt(object, place) ?? "")
      .join("\n")}\n`;
  const [declared, liveText] = [linesOf(body), linesOf(live)];
  const text = textAt(body, path) ?? "";
  const opener = text[start - 1] ?? "\n";
  const after = `${text.slice(end, end + 200).split("\n", 1)[0]}\n`;
  const length = end - start;
  const shape = /^[A-Za-z0-9]+$/.test(text.slice(start, end)) ? /^[A-Za-z0-9]+$/ : /^\S+$/;

  for (let tail = after; tail; tail = tail.slice(0, -1)) {
    const candidates = new Set<string>();
    for (let at = liveText.indexOf(tail, length + 1); at >= 0; at = liveText.indexOf(tail, at + 1)) {
      if (liveText[at - length - 1] !== opener) continue;
      const candidate = liveText.slice(at - length, at);
      if (shape.test(candidate) && !taken.has(candidate) && !declared.includes(candidate)) candidates.add(candidate);
      if (candidates.size > 1) return undefined;
    }
    if (candidates.size === 1) return [...candidates][0];
  }
  return undefined;
}

function lost(path: Path): Problem {
  const field = path.map((step) => (typeof step === "object" ? step.name : step)).join(".");
  return new Problem(
    "GeneratedValueLost",
    `${field} holds a generated value that cannot be found, as the text around it has changed; ` +
      "set the value through the chart's values, or edit the live field to read as the chart now has it",
  );
}

/** Ever shorter endings of a text: all of it, its last two lines, its last line, its last word. */
function leadsOf(text: string): string[] {
  const lineStart = (end: number): number => Math.max(text.lastIndexOf("\n", end - 1), 0);
  const lastLine = lineStart(text.trimEnd().length);
  const lastWord = /[\w.-]+\W*$/.exec(text.slice(-100))?.[0] ?? text;
  return [text, text.slice(lineStart(lastLine)), text.slice(lastLine), lastWord];
}

function lengthOfSegment(rest: string, fresh: string, after: string): number {
  if (after === "") return rest.length;
  const pem = pemBlock.test(fresh) ? pemBlock.exec(rest) : null;
  if (pem) return pem.index === 0 ? pem[0].length : 0;
  const line = `${rest.split("\n", 1)[0]}\n`;
  // A password may itself hold the character that follows it, so the longest match decides.
  for (let tail = `${after.split("\n", 1)[0]}\n`.slice(0, 200); tail; tail = tail.slice(0, -1)) {
    const end = line.startsWith(tail, fresh.length) ? fresh.length : line.indexOf(tail);
    if (end >= 0) return end;
  }
  return line.length - 1;
}

function isEncoded(object: KubeObject, path: Path): boolean {
  return path[0] === "data" && isSecret(refOf(object));
}

function indexIn(list: readonly unknown[], step: Path[number]): number {
  if (typeof step === "object") return list.findIndex((item) => isRecord(item) && item.name === step.name);
  return typeof step === "number" ? step : -1;
}

export function read(root: unknown, path: Path): unknown {
  return path.reduce<unknown>((value, step) => {
    if (Array.isArray(value)) return value[indexIn(value, step)];
    return typeof step === "string" ? valueAt(value, [step]) : undefined;
  }, root);
}

/** A copy of `root` with an existing value replaced. */
export function write<T>(root: T, [step, ...rest]: Path, value: unknown): T {
  if (step === undefined) return value as T;
  const current = read(root, [step]);
  if (current === undefined) return root;
  const child = write(current, rest, value);
  return (Array.isArray(root) ? root.with(indexIn(root, step), child) : { ...root, [step as string]: child }) as T;
}
