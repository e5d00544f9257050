import { createHash, randomUUID } from "node:crypto";

/** `JSON.stringify`, except that integers too large for a double, which we hold as bigint, keep every digit. */
export function toJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const mark = randomUUID();
    const marked = JSON.stringify(value, (_, item) => (typeof item === "bigint" ? `${mark}${item}` : item), indent);
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

/** Go's YAML parser refuses these characters unless they are escaped, or takes them for line breaks. */
export const unsafeInYaml = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** For text in which such characters stand only between double quotes. */
export function escapeUnsafeInYaml(text: string): string {
  return text.replace(unsafeInYaml, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** For a program that reads JSON as YAML. */
export function toYamlSafeJson(value: unknown): string {
  return escapeUnsafeInYaml(toJson(value));
}

/** A short hash for telling whether a value has changed. */
export function digestOf(value: unknown): string {
  return createHash("sha256").update(toJson(value)).digest("hex").slice(0, 20);
}

/** A copy without undefined members, as the API server would store it. */
export function asStored<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** JSON that we stored, as in an annotation. Undefined if it is absent, damaged, or of another format. */
export function parseStored<T>(schema: { parse(value: unknown): T }, text: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}
