import { isRecord, type KubeObject, refOf } from "../../api/object.ts";
import { isPlainKey } from "../../manifest/secret-text.ts";
import { isSecret } from "./kinds.ts";

const fields = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
const notShown = "It is not shown, since it may be a value: look for a wrapped line, or a colon with no space after it";

/** Why a Secret is not sent. A server would refuse it and quote the fault, which is what a typo makes of a value. */
export function refuseSecretKeys(object: KubeObject): string | undefined {
  if (!isSecret(refOf(object))) return undefined;
  for (const field of ["data", "stringData"]) {
    const entries = object[field] ?? {};
    if (!isRecord(entries)) return `${field} must be a map of keys to text`;
    if (!Object.keys(entries).every(isDataKey))
      return `${field} has an invalid key; a key has up to 253 letters, digits, dashes, dots and underscores. ${notShown}`;
    const notText = Object.keys(entries).find((key) => typeof (entries[key] ?? "") !== "string");
    if (notText) return `${field}.${notText} must be text; quote it`;
  }
  const isStray = ([key, value]: [string, unknown]): boolean =>
    !fields.includes(key) && (value === null || !isPlainKey(key));
  return Object.entries(object).some(isStray) ? `it has a field that no Secret has. ${notShown}` : undefined;
}

function isDataKey(key: string): boolean {
  return /^[\w.-]{1,253}$/.test(key) && key !== "." && !key.startsWith("..");
}
