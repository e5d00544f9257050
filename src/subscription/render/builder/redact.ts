import { truncate } from "../../../api/text.ts";

const hidden = "***";

/** The ways in which kustomize, Helm and their parsers print a piece of a file or a whole object. */
const quotations = [
  /`[^`]*(`|$)/g,
  /\[patch: [\s\S]*/g,
  /(?<=patch from )\[[\s\S]*/g,
  /(map\[|\{["\w]+:|&?\w+\.\w+\{|\[\]\w+ ?\{)[\s\S]*/g,
  /\[\d+( \d+)+\]/g,
  /(?<=:\/\/)[^/\s@]+(?=@)/g,
  /(?<=anchor )'[^']*'/g,
  /(?<=invalid (literal source|map key:|key name) )[\s\S]*/g,
];

/** A program's error in one line, without its quotations of content and without any of the `secrets`. */
export function redactError(stderr: string, secrets: Iterable<string>): string {
  const error = stderr.slice(Math.max(stderr.search(/^Error: /m), 0)).replace(/^Error: /, "");
  const spellings = [...new Set(secrets)]
    .flatMap((text) => [text, ...text.split("\n"), Buffer.from(text).toString("base64")])
    .flatMap((text) => [text.trim(), JSON.stringify(text).slice(1, -1)])
    .filter((text) => text.length > 3 && error.includes(text))
    .sort((a, b) => b.length - a.length);
  const withoutSecrets = spellings.reduce((text, spelling) => text.replaceAll(spelling, hidden), error);
  const plain = quotations
    .reduce((text, pattern) => text.replace(pattern, hidden), withoutSecrets)
    .replace(/"(?:[^"\\]|\\.)*"/g, (quoted) => (/^"[\w./@-]*"$/.test(quoted) ? quoted : hidden))
    .replace(/\s*Use --debug flag.*/, "")
    .replace(/\s+/g, " ")
    .trim();
  // Both programs wrap an error in its context, so the cause comes last.
  return plain.length > 600
    ? `${truncate(plain, 200)} ${plain.slice(-400).toWellFormed()}`
    : plain || "it gave no reason";
}

/** Every text and number in a value, or with `under` only those below a key that matches it. */
export function leavesOf(value: unknown, under?: RegExp): string[] {
  if (typeof value !== "object")
    return under || typeof value === "boolean" || value === undefined ? [] : [String(value)];
  return Object.entries(value ?? {}).flatMap(([key, child]) => leavesOf(child, under?.test(key) ? undefined : under));
}
