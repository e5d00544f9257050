import { isRecord, type KubeObject } from "../../api/object.ts";
import { Problem } from "../../api/problem.ts";
import { isPlainKey } from "../../manifest/secret-text.ts";

const fields = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
const notShown = "It is not shown, since it may be a value: look for a wrapped line, or a colon with no space after it";

/** A server would refuse these keys and quote them, and they are what a typo makes of a value. So none is sent. */
export function checkSecretKeys(secret: KubeObject): void {
  for (const field of ["data", "stringData"]) {
    const entries = secret[field];
    if (isRecord(entries) && !Object.keys(entries).every(isDataKey)) {
      const rule = "a key may have up to 253 letters, digits, dashes, dots and underscores";
      throw new Problem("InvalidManifest", `${field} has an invalid key; ${rule}. ${notShown}`);
    }
  }
  const isStray = ([key, value]: [string, unknown]): boolean =>
    !fields.includes(key) && (value === null || !isPlainKey(key));
  if (Object.entries(secret).some(isStray))
    throw new Problem("InvalidManifest", `it has a field that no Secret has. ${notShown}`);
}

function isDataKey(key: string): boolean {
  return /^[\w.-]{1,253}$/.test(key) && key !== "." && !key.startsWith("..");
}
