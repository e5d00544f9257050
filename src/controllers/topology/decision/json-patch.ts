import { parseJsonPointer } from "../../../api/field-path.ts";
import { isRecord } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import type { PatchOperation } from "../../../api/topology/cluster-class.ts";

/** A copy of `document` after one JSON Patch operation. Throws a Problem if the path leads nowhere. */
export function patched(document: unknown, op: PatchOperation["op"], pointer: string, value: unknown): unknown {
  const segments = parseJsonPointer(pointer);
  const visit = (node: unknown, depth: number): unknown => {
    const key = segments[depth] as string;
    const isLast = depth === segments.length - 1;
    if (Array.isArray(node) && isLast && op === "add") {
      if (key === "-") return [...node, value];
      if (key === "0") return [value, ...node];
    }
    if (Array.isArray(node) && !isLast && key === "0" && node.length > 0)
      return node.with(0, visit(node[0], depth + 1));
    if (isRecord(node) && isLast && op === "add") return { ...node, [key]: value };
    if (!isRecord(node) || !Object.hasOwn(node, key) || node[key] === null) {
      const missing = pointer.split("/", depth + 2).join("/");
      const remedy = isLast && op === "replace" ? "use add" : "add it to the template, or in an earlier patch";
      throw new Problem("PatchFailed", `the template has no ${missing}; ${remedy}`);
    }
    if (!isLast) return { ...node, [key]: visit(node[key], depth + 1) };
    const { [key]: _removed, ...rest } = node;
    return op === "remove" ? rest : { ...node, [key]: value };
  };
  return visit(document, 0);
}
