import { digestOf, toJson } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import { toYamlStream } from "../../../manifest/print.ts";
import type { EncryptedFile } from "./encrypted-file.ts";

const encryptedValue = /ENC\[AES256_GCM,data:[^\]]*?(?:,type:(\w+))?\]/g;

/**
 * What a SOPS file decrypts to, but with a hash of each value's ciphertext in place of the value. `sops edit` keeps
 * the ciphertext of what it did not change, so two revisions differ where the values do.
 */
export function withStandIns({ format, text }: EncryptedFile, path: string): string {
  if (format === "dotenv") return text.replace(/^sops_.*\n?/gm, "").replace(encryptedValue, standIn);
  const documents = parseDocuments(text).values.map(({ value }, index) => {
    const { sops: _metadata, ...content } = value as Record<string, unknown>;
    return hidesIdentity(content) ? wholeDocument(content, path, index) : replaced(content);
  });
  if (format === "binary") return String((documents[0] as { data: unknown }).data);
  return format === "json" ? toJson(documents[0]) : toYamlStream(documents);
}

/** It is valid base64 too, as a Secret's data must be. */
function standIn(ciphertext: string): string {
  return `encrypted${digestOf(ciphertext).slice(0, 11)}`;
}

function replaced(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(replaced);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaced(item)]));
  const [match] = typeof value === "string" ? value.matchAll(encryptedValue) : [];
  if (!match) return value;
  const isNumber = match[1] === "int" || match[1] === "float";
  return isNumber ? Buffer.from(digestOf(match[0])).readUIntBE(0, 3) : standIn(match[0]);
}

/** By default sops encrypts every value of a manifest, its kind and name included. */
function hidesIdentity({ apiVersion, kind, metadata }: Record<string, unknown>): boolean {
  if (!apiVersion || !kind || !isRecord(metadata)) return false;
  return [apiVersion, kind, metadata.name, metadata.namespace].some((each) => replaced(each) !== each);
}

/** A Secret that is named after the file stands for an object that cannot be told. */
function wholeDocument(content: Record<string, unknown>, path: string, index: number): unknown {
  const words = path.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const name = ["encrypted", words.join("-").slice(-200), ...(index > 0 ? [index + 1] : [])].join("-");
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, data: { content: standIn(toJson(content)) } };
}
