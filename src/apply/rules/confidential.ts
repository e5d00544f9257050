import { createHmac } from "node:crypto";
import { valueAt, withValueAt } from "../../api/field-path.ts";
import { annotations } from "../../api/keys.ts";
import { isRecord, type KubeObject, refOf } from "../../api/object.ts";
import { generatedValuesOf, isPath, mayBeGenerated, type Path, read, write } from "./generated-values.ts";
import { isSecret } from "./kinds.ts";

/**
 * Objects whose content comes from a secret, such as a chart's values from a Secret. An annotation says which fields
 * those are, so that plans and messages hide them as they do a Secret's data. It also holds a nonce, which goes into
 * every hash of the object: whoever cannot read the object cannot test a guess against such a hash.
 */

export interface ConfidentialMark {
  /** Absent from a copy that is stored apart from the object. */
  readonly nonce?: string;
  readonly paths: readonly Path[];
}

const markPath = ["metadata", "annotations", annotations.confidential];

/** `key` is known only to the secret's readers. `name` must be the same in every render. The empty path means all fields. */
export function markConfidential(
  object: KubeObject,
  key: string,
  paths: readonly Path[],
  name = object.metadata.name,
): KubeObject {
  const identity = JSON.stringify([object.kind, object.metadata.namespace, name]);
  const nonce = createHmac("sha256", key).update(identity).digest("hex").slice(0, 32);
  const isHiddenAnyway = ([first]: Path): boolean =>
    isSecret(refOf(object)) && (first === "data" || first === "stringData");
  const fields = paths.flatMap((path) => fieldsAt(object, path)).filter((path) => !isHiddenAnyway(path));
  return withMark(object, { nonce, paths: fields });
}

/** An object's identity and our own marks must stay readable. */
function fieldsAt(object: KubeObject, path: Path): Path[] {
  if (path.length > 0 && mayBeGenerated(path)) return [path];
  const value = read(object, path);
  return isRecord(value) ? Object.keys(value).flatMap((key) => fieldsAt(object, [...path, key])) : [];
}

export function withMark(object: KubeObject, mark: ConfidentialMark | undefined): KubeObject {
  return withValueAt(object, markPath, mark && JSON.stringify(mark));
}

export function isConfidential(object: KubeObject): boolean {
  return valueAt(object, markPath) !== undefined;
}

/** The fields that are as secret as a Secret's data: those marked so, and the data of Secrets inside, as in a ManifestWork. */
export function confidentialPathsOf(object: KubeObject): Path[] {
  const embedded = (value: unknown, path: Path): Path[] => {
    if (Array.isArray(value)) return value.flatMap((item, index) => embedded(item, [...path, index]));
    if (!isRecord(value)) return [];
    if (path.length > 0 && value.apiVersion === "v1" && value.kind === "Secret")
      return ["data", "stringData"].filter((key) => key in value).map((key) => [...path, key]);
    return Object.entries(value).flatMap(([key, item]) => embedded(item, [...path, key]));
  };
  return [...(confidentialMarkOf(object)?.paths ?? []), ...embedded(object, [])];
}

export function holdsSecrets(object: KubeObject): boolean {
  if (isSecret(refOf(object)) || isConfidential(object)) return true;
  return generatedValuesOf(object).length > 0 || confidentialPathsOf(object).length > 0;
}

/** A damaged mark hides every field. */
export function confidentialMarkOf(object: KubeObject): ConfidentialMark | undefined {
  if (!isConfidential(object)) return undefined;
  try {
    const { nonce, paths } = JSON.parse(String(valueAt(object, markPath)));
    if (paths.every(isPath)) return { nonce, paths: paths.filter(mayBeGenerated) };
  } catch {
    // As for any other damage.
  }
  return { paths: fieldsAt(object, []) };
}

/** A copy in which `hide` has replaced every text and number at or below the paths. */
export function hideFields(object: KubeObject, paths: readonly Path[], hide: (text: string) => string): KubeObject {
  const hidden = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(hidden);
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, hidden(item)]));
    return value === null || value === undefined || typeof value === "boolean" ? value : hide(String(value));
  };
  return paths.reduce((result, path) => write(result, path, hidden(read(object, path))), object);
}

/** The API server and admission webhooks quote the values that they refuse. */
export function withoutConfidential(message: string, object: KubeObject): string {
  const spellings: string[] = [];
  const paths = [...confidentialPathsOf(object), ...generatedValuesOf(object).map(({ path }) => path)];
  hideFields(object, paths, (text) => {
    spellings.push(text, text.trim(), JSON.stringify(text).slice(1, -1));
    return text;
  });
  return spellings
    .filter((spelling) => spelling.length > 2)
    .sort((a, b) => b.length - a.length)
    .reduce((text, spelling) => text.replaceAll(spelling, "***"), message);
}
