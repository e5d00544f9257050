import { Document, visit } from "yaml";
import { resolvePlain } from "./scalars.ts";

/** YAML that kubectl, and our own loader, read back to the same value. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      const isAmbiguous =
        typeof node.value === "string" && (node.value === "<<" || resolvePlain(node.value) !== node.value);
      if (isAmbiguous) node.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0 });
}

export function toYamlStream(values: readonly unknown[]): string {
  return values.map(toYaml).join("---\n");
}
