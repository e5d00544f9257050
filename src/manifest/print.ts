import { Document, visit } from "yaml";
import { resolvePlain } from "./scalars.ts";

/** kubectl refuses these unless they are escaped, or takes them for line breaks. */
const unprintable = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** YAML that kubectl, and our own loader, read back to the same value. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === "string" && needsQuotes(node.value)) node.type = "QUOTE_DOUBLE";
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(unprintable, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function needsQuotes(text: string): boolean {
  // kubectl and the yaml package disagree about the indent of a block that starts with white space.
  return text === "<<" || resolvePlain(text) !== text || /^\s/.test(text) || text.search(unprintable) >= 0;
}

export function toYamlStream(values: readonly unknown[]): string {
  return values.map(toYaml).join("---\n");
}
