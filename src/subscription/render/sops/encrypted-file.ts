import { isMap, isNode, isScalar, parseAllDocuments, visit } from "yaml";
import { isRecord } from "../../../api/object.ts";
import { BuildError } from "../builder/error.ts";

/** A SOPS file, as sops is to get it. */
export interface EncryptedFile {
  readonly format: "yaml" | "json" | "dotenv" | "binary";
  /**
   * Without its keys in a cloud or in Vault. For those sops would use this machine's identity, and call an address
   * that the file chooses. The MAC does not cover them.
   */
  readonly text: string;
}

const settings =
  /^(lastmodified|mac|mac_only_encrypted|version|shamir_threshold|(un)?encrypted_(suffix|regex|comment_regex))$/;
const localKeys = /^(age|pgp)$/;
const encryptedValue = /^ENC\[AES256_GCM,data:[^\]]*\]$/;

/** Undefined for a file that only mentions SOPS, such as a ConfigMap with an encrypted file among its values. */
export function encryptedFileOf(text: string, path: string): EncryptedFile | undefined {
  if (/^\[sops\]\r?$/m.test(text))
    throw new BuildError(path, "SOPS's INI format is not read; encrypt the file with --input-type binary");
  return /^\w[\w.-]*=ENC\[AES256_GCM,/m.test(text) ? dotenvOf(text, path) : documentsOf(text, path);
}

function dotenvOf(text: string, path: string): EncryptedFile {
  if (!/^sops_mac=/m.test(text)) throw lacksMetadata(path);
  const isKept = (line: string): boolean => {
    const field = /^sops_(?:key_groups__list_\d+__map_)?(\w*?)(?:=|__list_)/.exec(line)?.[1] ?? "";
    return !/^sops_/i.test(line) || settings.test(field) || localKeys.test(field);
  };
  return { format: "dotenv", text: text.split(/\r?\n/).filter(isKept).join("\n") };
}

function documentsOf(text: string, path: string): EncryptedFile | undefined {
  const replacements: { start: number; end: number; metadata: string }[] = [];
  const otherKeys: string[] = [];
  let hasEncryptedValue = false;
  let isIrregular = false;
  for (const document of parseAllDocuments(text, { logLevel: "silent", prettyErrors: false, uniqueKeys: false })) {
    visit(document, {
      Scalar(_key, { value }) {
        hasEncryptedValue ||= encryptedValue.test(String(value));
      },
    });
    isIrregular ||= document.errors.length > 0 || !isMap(document.contents);
    for (const { key, value } of isMap(document.contents) ? document.contents.items : []) {
      // By an alias, a tag or a merge, sops could find metadata that was not checked here.
      const name = isScalar(key) && !key.tag ? String(key.value) : "<<";
      isIrregular ||= name === "<<" || (name !== "sops" && name.toLowerCase() === "sops");
      if (name !== "sops") otherKeys.push(name);
      else if (isNode(key) && isMap(value) && key.range && value.range) {
        const metadata = JSON.stringify(withLocalKeys(value.toJS(document)));
        const ending = text[value.range[1] - 1] === "\n" ? "\n" : "";
        replacements.push({ start: key.range[0], end: value.range[1], metadata: `"sops": ${metadata}${ending}` });
      } else isIrregular = true;
    }
  }
  if (!hasEncryptedValue) return undefined;
  if (replacements.length === 0) throw lacksMetadata(path);
  if (isIrregular)
    throw new BuildError(path, "this is not laid out as sops writes a file; restore it, or encrypt it again");

  const isJson = text.trimStart().startsWith("{");
  const isBinary = isJson && otherKeys.join() === "data" && !/\.json$/i.test(path);
  return {
    format: isBinary ? "binary" : isJson ? "json" : "yaml",
    text: replacements.reduceRight(
      (all, { start, end, metadata }) => all.slice(0, start) + metadata + all.slice(end),
      text,
    ),
  };
}

function withLocalKeys(metadata: unknown): Record<string, unknown> {
  const entries = Object.entries(isRecord(metadata) ? metadata : {}).flatMap(([field, value]) => {
    if (field === "key_groups" && Array.isArray(value)) return [[field, value.map(withLocalKeys)]];
    return settings.test(field) || localKeys.test(field) ? [[field, value]] : [];
  });
  return Object.fromEntries(entries);
}

function lacksMetadata(path: string): BuildError {
  return new BuildError(path, "this file has values that SOPS encrypted, but not its sops metadata; restore that");
}
