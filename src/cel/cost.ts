import { bindingMacros, type CelNode, callOf } from "./syntax.ts";
import { entriesOf, longestDuration } from "./values.ts";

/** The default for all the expressions that judge one object. Kubernetes allows one expression as much. */
export const defaultCostLimit = 1_000_000;

/** One unit is a step of an expression, or an item or ten characters that a function or an operator takes. */
export class CelBudget {
  readonly limit: number;
  #left: number;

  constructor(limit = defaultCostLimit) {
    this.limit = limit;
    this.#left = limit;
  }

  get isExceeded(): boolean {
    return this.#left < 0;
  }

  spend(cost: number): void {
    this.#left -= cost;
    if (this.isExceeded) throw new Error(`it exceeds the cost limit of ${this.limit}`);
  }
}

/** The part of the library's evaluator through which every step passes. */
export interface Evaluator {
  run(node: CelNode, context: unknown): unknown;
  tryEval(node: CelNode, context: unknown): unknown;
}

const operators = new Set(["==", "!=", "<", "<=", ">", ">=", "+", "in"]);
/** These do not look inside a list or a map. */
const shallow = new Set([
  "has",
  "size",
  "dyn",
  "type",
  "scores",
  "hasConditions",
  "of",
  "or",
  "orValue",
  "value",
  "hasValue",
]);
/** These may take time or memory in proportion to the product of their operands. */
const multiplying = new Set([
  "contains",
  "indexOf",
  "lastIndexOf",
  "split",
  "replace",
  "join",
  "equivalent",
  "intersects",
]);
const errorCost = 100;
const timeZoneCost = 1000;

const weights = new WeakMap<object, number>();

/** A value that occurs twice counts twice, as it does when it is compared. */
function weightOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return 1 + Math.floor(value.length / 10);
  if (typeof value !== "object" || value === null) return 1;
  const known = weights.get(value);
  if (known) return known;
  const items: unknown[] = Array.isArray(value) ? value : [...(entriesOf(value) ?? [])].flat();
  const weight = items.reduce((sum: number, item) => sum + weightOf(item), "text" in value ? weightOf(value.text) : 1);
  weights.set(value, weight);
  return weight;
}

interface Step {
  readonly node: CelNode;
  product: number;
}

/** What it costs a step to take this operand. It is charged before the step does anything with it. */
function operandCost(step: Step, value: unknown): number {
  const { op } = step.node;
  if (operators.has(op)) return op === "in" && value instanceof Map ? 0 : weightOf(value);
  const call = callOf(step.node);
  if (!call) return 0;
  const { name, args } = call;
  if (bindingMacros.includes(name)) return entriesOf(value)?.size ?? 0;
  if (shallow.has(name) && typeof value !== "string") return value instanceof Map ? 0 : (entriesOf(value)?.size ?? 0);
  if (name === "duration" && String(value).length > longestDuration) throw new Error("the duration is too long");
  if (value instanceof Date && args.length > 0) return timeZoneCost;
  if (!multiplying.has(name)) return weightOf(value);
  step.product *= weightOf(value);
  return step.product;
}

/**
 * Makes an evaluator charge its work. The library has no limit of its own, nor a hook for one.
 * Call the result before each evaluation, since the root of an expression does not pass through `run`.
 */
export function meter(evaluator: Evaluator, budget: () => CelBudget): (root: CelNode) => void {
  const [run, tryEval] = [evaluator.run.bind(evaluator), evaluator.tryEval.bind(evaluator)];
  let current: Step | undefined;
  evaluator.run = (node, context) => {
    budget().spend(1);
    const parent = current;
    current = { node, product: 1 };
    try {
      const value = run(node, context);
      if (parent) budget().spend(operandCost(parent, value));
      return value;
    } finally {
      current = parent;
    }
  };
  // `||`, `&&`, `all` and `exists` go on after an error, but must not after this one.
  evaluator.tryEval = (node, context) => {
    const value = tryEval(node, context);
    if (value instanceof Error) budget().spend(errorCost);
    return value;
  };
  return (root) => {
    current = { node: root, product: 1 };
  };
}
