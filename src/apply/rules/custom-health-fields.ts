import { isDeepStrictEqual } from "node:util";
import type { FieldPath } from "../../api/field-path.ts";
import { bindingMacros, type CelNode, callOf, childrenOf, selectionOf, textOf } from "../../cel/syntax.ts";
import { anyCondition, conditions, type StatusField } from "./health-checks.ts";

/**
 * A work's feedback carries single values. So a rule can be judged from it if the rule reads only fields that it
 * names, and only conditions whose type it names.
 */

/** The names that are no field of the object. */
const constants = "cel optional google sets strings bool int uint double string bytes list map type null_type".split(
  " ",
);
const conditionsPath = ["status", "conditions"];

/** Undefined if feedback cannot carry what the expressions read. */
export function fieldsReadBy(expressions: readonly CelNode[]): StatusField[] | undefined {
  const reader = new FieldReader();
  for (const expression of expressions) reader.visit(expression, constants);
  const { paths, types, keys, isComplete } = reader;
  if (!isComplete) return undefined;
  keys.delete("type");
  return [...paths.map((path) => ({ path })), anyCondition, ...conditions([...types], ...keys)];
}

class FieldReader {
  readonly paths: FieldPath[] = [];
  readonly types = new Set<string>();
  /** Whatever is selected from something else than the object may be a key of a condition. */
  readonly keys = new Set(["status"]);
  isComplete = true;

  visit(node: CelNode, bound: readonly string[]): void {
    const path = pathOf(node, bound);
    const call = callOf(node);
    if (path) this.#read(path);
    else if (node.op === "&&") this.#visitConjunction(operandsOf(node, "&&"), bound);
    else if (call?.receiver && bindingMacros.includes(call.name))
      this.#visitMacro(call.name, call.receiver, call.args, bound);
    else if (!isDeepStrictEqual(testedPathOf(node, bound), conditionsPath)) {
      const key = selectionOf(node)?.key;
      if (key) this.keys.add(key);
      const isIndexed = !key && (node.op === "[]" || node.op === "[?]") && pathOf(node.args[0], bound);
      if (isIndexed || (key && !isPlainKey(key))) this.isComplete = false;
      for (const child of childrenOf(node)) this.visit(child, bound);
    }
  }

  #read(path: FieldPath): void {
    const isScalar = path.length > 1 || path[0] === "kind" || path[0] === "apiVersion";
    const isConditions = isDeepStrictEqual(path.slice(0, 2), conditionsPath);
    if (isScalar && !isConditions && path.every(isPlainKey)) this.paths.push(path);
    else this.isComplete = false;
  }

  /** In `has(a.b) && a.b.c == 1` the map `a.b` need not be asked for: it is there whenever `a.b.c` is. */
  #visitConjunction(operands: readonly CelNode[], bound: readonly string[]): void {
    const first = this.paths.length;
    for (const operand of operands.toReversed()) {
      const tested = testedPathOf(operand, bound);
      const isInside = (path: FieldPath): boolean => isDeepStrictEqual(path.slice(0, tested?.length), tested);
      if (!this.paths.slice(first).some(isInside)) this.visit(operand, bound);
    }
  }

  #visitMacro(name: string, receiver: CelNode, [item, ...body]: readonly CelNode[], bound: readonly string[]): void {
    const variable = String(item?.args);
    const list = pathOf(withoutEmptyDefault(receiver), bound);
    const type = isDeepStrictEqual(list, conditionsPath) && body[0] && typeChosenBy(name, variable, body[0]);
    if (type && isPlainKey(type)) this.types.add(type);
    else if (list) this.isComplete = false;
    else this.visit(receiver, bound);
    // `cel.bind` evaluates its value before the name is bound.
    for (const [index, node] of body.entries())
      this.visit(node, name === "bind" && index === 0 ? bound : [...bound, variable]);
  }
}

function isPlainKey(key: string): boolean {
  return /^[\w./-]+$/.test(key);
}

function pathOf(node: CelNode, bound: readonly string[]): FieldPath | undefined {
  if (node.op === "id") return bound.includes(node.args) ? undefined : [node.args];
  const selection = selectionOf(node);
  const parent = selection && pathOf(selection.operand, bound);
  return parent && [...parent, selection.key];
}

/** The field of `has(field)`. */
function testedPathOf(node: CelNode, bound: readonly string[]): FieldPath | undefined {
  const call = callOf(node);
  return call?.name === "has" && call.args[0] ? pathOf(call.args[0], bound) : undefined;
}

function withoutEmptyDefault(node: CelNode): CelNode {
  const { name, receiver, args: [fallback] = [] } = callOf(node) ?? {};
  return name === "orValue" && receiver && fallback?.op === "list" && fallback.args.length === 0 ? receiver : node;
}

function operandsOf(node: CelNode, operator: "&&" | "||"): CelNode[] {
  return node.op === operator ? childrenOf(node).flatMap((child) => operandsOf(child, operator)) : [node];
}

/** The type of the only condition that can affect a macro's result, as in `exists(c, c.type == "Ready" && …)`. */
function typeChosenBy(macro: string, variable: string, predicate: CelNode): string | undefined {
  if (macro === "map") return undefined;
  const [joiner, comparison] = macro === "all" ? (["||", "!="] as const) : (["&&", "=="] as const);
  for (const operand of operandsOf(predicate, joiner)) {
    const sides = operand.op === comparison ? childrenOf(operand) : [];
    const isOfType = sides.some((side) => isDeepStrictEqual(pathOf(side, []), [variable, "type"]));
    const type = isOfType ? sides.map(textOf).find(Boolean) : undefined;
    if (type) return type;
  }
  return undefined;
}
