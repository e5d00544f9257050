import { Document, visit } from "yaml";
import { escapeUnsafeInYaml, unsafeInYaml } from "../api/json.ts";
import { resolvePlain } from "./scalars.ts";

/** YAML that kubectl, and our own loader, read back to the same value. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === "string" && needsQuotes(node.value)) node.type = "QUOTE_DOUBLE";
    },
  });
  return escapeUnsafeInYaml(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

function needsQuotes(text: string): boolean {
  // kubectl and the yaml package disagree about the indent of a block that starts with white space.
  return text === "<<" || resolvePlain(text) !== text || /^\s/.test(text) || text.search(unsafeInYaml) >= 0;
}

export function toYamlStream(values: readonly unknown[]): string {
  return values.map(toYaml).join("---\n");
}
