import { truncate } from "../../../api/text.ts";
import { hidden, type SecretText } from "../../../manifest/secret-text.ts";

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
export function redactError(stderr: string, secrets?: SecretText): string {
  const error = stderr.slice(Math.max(stderr.search(/^Error: /m), 0)).replace(/^Error: /, "");
  // This is how Go prints no content at all. Its mask would take the cause, which follows it.
  const withoutSecrets = (secrets?.mask(error) ?? error).replaceAll("map[string]interface {}(nil): ", "");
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
