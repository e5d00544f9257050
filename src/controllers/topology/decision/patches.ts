import { valueAt, withValueAt } from "../../../api/field-path.ts";
import type { KubeObject } from "../../../api/object.ts";
import { messageOf, Problem } from "../../../api/problem.ts";
import type { Patch, PatchOperation, PatchSelector, TemplateUse } from "../../../api/topology/cluster-class.ts";
import { parseDocuments } from "../../../manifest/documents.ts";
import { SyntaxProblem } from "../../../manifest/manifest.ts";
import { renderTemplate } from "../template/index.ts";
import { patched } from "./json-patch.ts";

/** Variables by name, with `builtin` among them. */
export type PatchVariables = Readonly<Record<string, unknown>>;

const patchable = ["spec", "template", "spec"];

export function selects({ apiVersion, kind, matchResources: match }: PatchSelector, use: TemplateUse): boolean {
  if (apiVersion !== use.apiVersion || kind !== use.kind) return false;
  if (use.holder === "infrastructureCluster" || use.holder === "controlPlane") return match[use.holder] === true;
  const classes = use.holder === "machineDeployments" ? match.machineDeploymentClass : match.machinePoolClass;
  return classes?.names?.some((pattern) => matchesName(pattern, use.workerClass ?? "")) ?? false;
}

function matchesName(pattern: string, name: string): boolean {
  if (pattern.startsWith("*")) return name.endsWith(pattern.slice(1));
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}

/** A template as one holder gets it. As in Cluster API, only changes under `spec.template.spec` are kept. */
export function applyPatches(
  template: KubeObject,
  use: TemplateUse,
  patches: readonly Patch[],
  values: PatchVariables,
): KubeObject {
  let document: unknown = template;
  let isIncomplete = false;
  for (const { name, enabledIf, external, definitions = [] } of patches) {
    isIncomplete ||= external !== undefined;
    const operations = definitions.flatMap(({ selector, jsonPatches }) => (selects(selector, use) ? jsonPatches : []));
    let step = "enabledIf";
    try {
      if (operations.length === 0 || (enabledIf !== undefined && evaluate(enabledIf, values) !== true)) continue;
      for (const operation of operations) {
        const { op, path } = operation;
        step = `${op} ${path}`;
        document = patched(document, op, path, op === "remove" ? undefined : operandOf(operation, values));
      }
    } catch (error) {
      // It may build on what the external patch before it would have added.
      if (isIncomplete) continue;
      const message = `patch "${name}" on ${use.kind} ${use.name}: ${step}: ${messageOf(error)}`;
      throw new Problem("PatchFailed", message, { cause: error });
    }
  }
  // An external patch may be all that fills a template in.
  return withValueAt(template, patchable, valueAt(document, patchable) ?? (isIncomplete ? {} : undefined));
}

function operandOf({ value, valueFrom }: PatchOperation, values: PatchVariables): unknown {
  if (valueFrom?.template !== undefined) return evaluate(valueFrom.template, values);
  if (valueFrom?.variable === undefined) return value;
  let found: unknown = values;
  for (const [, key, index] of valueFrom.variable.matchAll(/([^.[\]]+)|\[(\d+)\]/g)) {
    found = key === undefined ? (Array.isArray(found) ? found[Number(index)] : undefined) : valueAt(found, [key]);
  }
  if (found !== undefined) return found;
  throw new Problem(
    "PatchFailed",
    `the variable ${valueFrom.variable} is not set; set it, or give the patch an enabledIf`,
  );
}

function evaluate(source: string, values: PatchVariables): unknown {
  const output = renderTemplate(source, values);
  try {
    return parseDocuments(output).values[0]?.value ?? null;
  } catch (error) {
    if (!(error instanceof SyntaxProblem)) throw error;
    throw new Problem("PatchFailed", `line ${error.line ?? 1} of the template's output is not YAML: ${error.message}`);
  }
}
