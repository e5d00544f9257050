import type { Environment } from "@marcbachmann/cel-js";
import { CelBudget, type Evaluator, meter } from "./cost.ts";
import { type Functions, linearMatches, standardFunctions } from "./functions.ts";
import { celLibrary } from "./library.ts";
import { compileRegexp } from "./regexp.ts";
import { regexpCost } from "./regexp-cost.ts";
import { bindingMacros, type CelNode, callOf, descendantsOf, textOf } from "./syntax.ts";
import { typeFunctions, types } from "./types.ts";
import { entriesOf } from "./values.ts";

/** Everything that depends on the library's insides is here and in `cost.ts`, which is why its version is pinned. */

/** What one kind of expression may use beside the standard functions. */
export interface CelScope {
  /** With "any", every name is a variable, and one without a value is an error when it is read. */
  readonly variables: readonly string[] | "any";
  /** Each is given the evaluation's `data` before its own arguments. */
  readonly functions?: Functions;
}

export interface Evaluation {
  readonly budget: CelBudget;
  /** For the scope's own functions. */
  readonly data?: unknown;
}

export interface Program {
  readonly ast: CelNode;
  /** As far as it is known without values: `bool`, `string`, `dyn` and so on. */
  readonly type: string;
  run(variables: ReadonlyMap<string, unknown>, evaluation: Evaluation): unknown;
}

class SetsNamespace {}
class StringsNamespace {}

/** What a call of a function that makes or reads one of `types.ts` costs beside its operands. */
const typeFunctionCost = 50;
/** No budget covers parsing, so a pattern that costs more to compile is checked only when it is evaluated. */
const mostCostOfEarlyCheck = 10_000;

/** Parses and checks the expressions of one scope. Making the first one loads the library. */
export class CelEnvironment {
  readonly #environment: Environment;
  /** As `name/number of arguments`. */
  readonly #functions: ReadonlySet<string>;
  #evaluation: Evaluation = { budget: new CelBudget() };
  #begin: ((root: CelNode) => void) | undefined;

  constructor({ variables, functions = {} }: CelScope) {
    const environment = new (celLibrary().Environment)({
      unlistedVariablesAreDyn: variables === "any",
      enableOptionalTypes: true,
      homogeneousAggregateLiterals: false,
      limits: { maxAstNodes: 2000, maxDepth: 100 },
    });
    const budget = (): CelBudget => this.#evaluation.budget;
    const register = (
      all: Functions,
      call: (handler: (...args: unknown[]) => unknown, args: unknown[]) => unknown,
    ): void => {
      for (const [signature, handler] of Object.entries(all))
        environment.registerFunction(signature, (...args: unknown[]) => call(handler as () => unknown, args));
    };

    for (const [name, type] of Object.entries(types)) {
      environment.registerType(name, { ctor: type, fields: {} });
      environment.registerOperator(`${name} == ${name}`, (a, b) => a.text === b.text);
    }
    for (const [name, type] of Object.entries({ sets: SetsNamespace, strings: StringsNamespace }))
      environment.registerType(type.name, type).registerConstant(name, type.name, new type());
    for (const name of variables === "any" ? [] : variables) environment.registerVariable(name, "dyn");
    register(standardFunctions(budget), (handler, args) => handler(...args));
    register(typeFunctions, (handler, args) => {
      budget().spend(typeFunctionCost);
      return handler(...args);
    });
    register(functions, (handler, args) => handler(this.#evaluation.data, ...args));
    this.#functions = new Set(
      environment.getDefinitions().functions.map(({ name, params }) => `${name}/${params.length}`),
    );

    // Only a macro is handed the evaluator.
    environment.registerFunction("startMetering(ast): bool", () => ({
      typeCheck: (checker: Checker) => checker.getType("bool"),
      evaluate: (evaluator: Evaluator) => {
        this.#begin = meter(evaluator, budget);
      },
    }));
    environment.evaluate("startMetering(true)");
    this.#environment = environment;
  }

  /** Throws for an expression that is malformed, or that uses what the scope lacks. */
  compile(source: string): Program {
    const parsed = this.#environment.parse(source);
    for (const node of descendantsOf(parsed.ast)) this.#prepareCall(node);
    const { error, type = "dyn" } = parsed.check();
    if (error) throw error;
    const run: Program["run"] = (variables, evaluation) => {
      this.#evaluation = evaluation;
      this.#begin?.(parsed.ast);
      return parsed(variables);
    };
    return { ast: parsed.ast, type, run };
  }

  #prepareCall(node: CelNode): void {
    const call = callOf(node);
    if (!call) return;
    const { name, receiver, args } = call;
    const isKnown = [...this.#functions].some((each) => each.startsWith(`${name}/`));
    if (!isKnown) throw new Error(`unknown function ${name}`);
    if (bindingMacros.includes(name) && !this.#functions.has(`${name}/${args.length}`))
      throw new Error(`unknown function ${name} with ${args.length} arguments`);
    const pattern = ["matches", "find", "findAll"].includes(name) ? textOf(args[receiver ? 0 : 1]) : undefined;
    if (pattern !== undefined && regexpCost(pattern) <= mostCostOfEarlyCheck) compileRegexp(pattern);
    if (name === "matches") (node.args as unknown[])[0] = linearMatches;
    const [selection] = args;
    if (name === "has" && !receiver && args.length === 1 && selection?.op === ".")
      (node as unknown as MacroNode).setMeta("macro", hasMacro(...selection.args));
  }
}

interface Checker {
  getType(name: string): unknown;
  check(node: CelNode, context: unknown): unknown;
}

interface MacroNode {
  setMeta(key: "macro", macro: object): void;
}

/** The library's `has` takes only a chain of names, and so not `has(list[0].field)`. */
function hasMacro(operand: CelNode, field: string): object {
  return {
    typeCheck(checker: Checker, _macro: unknown, context: unknown): unknown {
      checker.check(operand, context);
      return checker.getType("bool");
    },
    evaluate(evaluator: Evaluator, _macro: unknown, context: unknown): boolean {
      const value = evaluator.run(operand, context) as { orValue?(fallback: unknown): unknown } | null;
      const map = typeof value?.orValue === "function" ? value.orValue(undefined) : value;
      return entriesOf(map)?.get(field) !== undefined;
    },
  };
}
