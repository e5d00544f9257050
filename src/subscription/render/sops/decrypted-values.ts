import { createHmac } from "node:crypto";
import { groupBy } from "../../../api/collections.ts";
import { isRecord, refOf } from "../../../api/object.ts";
import { confidentialMarkOf, markConfidential } from "../../../apply/rules/confidential.ts";
import type { Path } from "../../../apply/rules/generated-values.ts";
import { isSecret } from "../../../apply/rules/kinds.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { DecryptedFile } from "./decrypt.ts";

/**
 * Finds decrypted values again among the objects that were built from them. Unlike a template, kustomize only copies a
 * value or encodes it, so a search is enough.
 */

/** A shorter value is looked for only as a whole field. */
const shortestPart = 4;

interface Field {
  readonly path: Path;
  readonly text: string;
}

interface SecretValue {
  readonly text: string;
  /** The key that it stood under. A whole file has none. */
  readonly key?: string;
}

/**
 * Marks every Secret, and every other object that holds a value of the files. `plainFiles` are the build's other
 * inputs.
 */
export function markDecrypted(
  manifests: readonly Manifest[],
  files: readonly DecryptedFile[],
  plainFiles: readonly Buffer[] = [],
): readonly Manifest[] {
  if (!files[0]) return manifests;
  const { secretKey } = files[0];
  const unencrypted = files.flatMap(({ encrypted }) => (encrypted.format === "dotenv" ? [] : fieldsIn(encrypted.text)));
  const plainValues = new Set(unencrypted.map(({ text }) => text));
  const isPlain = (text: string): boolean => plainValues.has(text) || plainFiles.some((bytes) => bytes.includes(text));
  const isSecretField = matcherOf(files.flatMap(secretValuesOf), isPlain);
  return manifests.map(({ object, origin }) => {
    const found = fieldsOf(object).flatMap((field) => (isSecretField(field) ? [field.path] : []));
    if (found.length === 0 && !isSecret(refOf(object))) return { object, origin };
    // Those that a chart's template made.
    const known = confidentialMarkOf(object)?.paths ?? [];
    const paths = new Map([...known, ...found].map((path) => [JSON.stringify(path), path]));
    return { object: markConfidential(object, secretKey, [...paths.values()]), origin };
  });
}

/**
 * A value that the repository also has in plain text is looked for only under its own key, since to mark the plain
 * field would tell that the secret equals it.
 */
function matcherOf(values: readonly SecretValue[], isPlain: (text: string) => boolean): (field: Field) => boolean {
  const byText = groupBy(
    values.filter(({ text }) => text !== ""),
    ({ text }) => text,
  );
  const unique = new Set([...byText.keys()].filter((text) => !isPlain(text)));
  const parts = [...unique].filter(({ length }) => length >= shortestPart);
  const encoded = new Set([...unique].map((text) => Buffer.from(text).toString("base64")));
  return ({ path, text }) => {
    // kustomize breaks long base64 into lines.
    const joined = text.replaceAll("\n", "");
    const isInPlace = ({ key }: SecretValue): boolean => (key ? key === keyOf(path) : path[0] === "data");
    const isCopy = unique.has(text) || unique.has(joined) || encoded.has(joined);
    return isCopy || byText.get(text)?.some(isInPlace) || parts.some((part) => text.includes(part));
  };
}

/** The file itself, and the values that were encrypted, less those that say which object a manifest is. */
function secretValuesOf({ bytes, encrypted }: DecryptedFile): SecretValue[] {
  const content = bytes.toString();
  const whole = [content, content.trim(), bytes.toString("base64")].map((text) => ({ text }));
  if (encrypted.format === "binary") return whole;
  if (encrypted.format === "dotenv") return [...whole, ...assignmentsIn(content)];
  const plain = new Set(fieldsIn(encrypted.text).map((field) => JSON.stringify(field)));
  const secret = fieldsIn(content).filter((field) => !plain.has(JSON.stringify(field)));
  const valuesOf = ({ path, text }: Field): SecretValue[] =>
    keyOf(path) === "literals" ? assignmentsIn(text) : [{ key: keyOf(path), text }];
  return [...whole, ...secret.flatMap(valuesOf)];
}

/** As in a dotenv file, or in a generator's literal, whose quotes kustomize drops. */
function assignmentsIn(content: string): SecretValue[] {
  return Array.from(content.matchAll(/^[ \t]*([^#=\n]+)=(.+)/gm)).flatMap(([, key, value = ""]) =>
    [value, value.replace(/^(["'])(.*)\1$/, "$2")].map((text) => ({ key, text })),
  );
}

function fieldsIn(text: string): Field[] {
  return parseDocuments(text).values.flatMap(({ value }) => fieldsOf(withoutIdentity(value)));
}

function withoutIdentity(value: unknown): unknown {
  if (!isRecord(value) || !value.kind || !isRecord(value.metadata)) return value;
  const { apiVersion: _apiVersion, kind: _kind, type: _type, metadata, ...content } = value;
  return [content, metadata.annotations];
}

/** Every text and number. */
function fieldsOf(value: unknown, path: Path = []): Field[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => fieldsOf(item, [...path, index]));
  if (isRecord(value)) return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, [...path, key]));
  return value === null || value === undefined || typeof value === "boolean" ? [] : [{ path, text: String(value) }];
}

function keyOf(path: Path): string | undefined {
  return path.findLast((step) => typeof step === "string");
}

/**
 * kustomize ends a generated name with a hash of the content, against which anyone who sees the name could test a
 * guess. This puts a keyed hash in its place, in the name and in every reference to it. `isStated` tells a suffix that
 * someone wrote from one that kustomize made.
 */
export function withKeyedSuffixes(output: string, key: string, isStated: (suffix: string) => boolean): string {
  const suffixes = output
    .split(/^---\n/m)
    .filter((document) => /^kind: (Secret|ConfigMap)$/m.test(document))
    .flatMap((document) => /^metadata:\n(?: .*\n)*? {2}name: .*-([2-9bcdfghkmt]{10})$/m.exec(document)?.[1] ?? [])
    .filter((suffix) => !isStated(suffix));
  const keyed = (suffix: string): string => createHmac("sha256", key).update(suffix).digest("hex").slice(0, 10);
  return suffixes.reduce((text, suffix) => text.replaceAll(`-${suffix}`, `-${keyed(suffix)}`), output);
}
