import { createHmac } from "node:crypto";
import { isRecord, refOf } from "../../../api/object.ts";
import { markConfidential } from "../../../apply/rules/confidential.ts";
import type { Path } from "../../../apply/rules/generated-values.ts";
import { isSecret } from "../../../apply/rules/kinds.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { leavesOf } from "../../../manifest/secret-text.ts";
import type { DecryptedFile } from "./decrypt.ts";

/**
 * Finds decrypted values again among the objects that were built from them. Unlike a template, kustomize only copies a
 * value or encodes it, so a search is enough.
 */

/** A shorter value is looked for only as a whole field. */
const shortestPart = 4;

/** The values that were encrypted, less those that say which object a manifest is. */
export function secretValuesOf({ bytes, encrypted }: DecryptedFile): string[] {
  const text = bytes.toString();
  if (encrypted.format === "binary") return [text.trim(), bytes.toString("base64")];
  if (encrypted.format === "dotenv") return text.split("\n").flatMap((line) => /^[^#=]+=(.+)/.exec(line)?.[1] ?? []);
  const plain = new Set(leavesOf(documentsIn(encrypted.text)));
  return leavesOf(documentsIn(text).map(withoutIdentity)).filter((value) => !plain.has(value));
}

function documentsIn(text: string): unknown[] {
  return parseDocuments(text).values.map(({ value }) => value);
}

function withoutIdentity(value: unknown): unknown {
  if (!isRecord(value) || !value.kind || !isRecord(value.metadata)) return value;
  const { apiVersion: _apiVersion, kind: _kind, type: _type, metadata, ...content } = value;
  return [content, metadata.annotations];
}

/** Marks every Secret, and every other object that holds one of the values. */
export function markDecrypted(manifests: readonly Manifest[], values: readonly string[], key: string): Manifest[] {
  const whole = new Set(values.filter(Boolean));
  const parts = [...whole].filter(({ length }) => length >= shortestPart);
  const pathsIn = (value: unknown, path: Path): Path[] => {
    if (Array.isArray(value)) return value.flatMap((item, index) => pathsIn(item, [...path, index]));
    if (isRecord(value)) return Object.entries(value).flatMap(([name, item]) => pathsIn(item, [...path, name]));
    const text = String(value);
    return whole.has(text) || parts.some((part) => text.includes(part)) ? [path] : [];
  };
  return manifests.map(({ object, origin }) => {
    const paths = pathsIn(object, []);
    return {
      object: paths.length > 0 || isSecret(refOf(object)) ? markConfidential(object, key, paths) : object,
      origin,
    };
  });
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
