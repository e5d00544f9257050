import { cached, RecentlyUsed } from "../api/collections.ts";
import { messageOf } from "../api/problem.ts";
import { truncate } from "../api/text.ts";
import { CelEnvironment, type CelScope, type Evaluation, type Program } from "./environment.ts";
import { linearMatches } from "./functions.ts";
import type { CelNode } from "./syntax.ts";

/** The way in to CEL, for health rules, Placements, works' conditions and ClusterClass variables. */

const longestExpression = 8192;

/** An expression is malformed, or could not be evaluated. */
export class CelError extends Error {
  /** It read a field that the value lacks. */
  readonly isMissingField: boolean;

  constructor(cause: unknown) {
    const {
      summary = messageOf(cause),
      code,
      name,
      range,
    } = cause as { summary?: string; code?: string; name?: string; range?: { start: number } };
    const place = name === "ParseError" && range ? `, at character ${range.start + 1}` : "";
    const fact = summary
      .replaceAll(linearMatches, "matches")
      .replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());
    super(truncate(fact, 300) + place, { cause });
    this.isMissingField = code === "no_such_key" || code === "index_out_of_bounds";
  }
}

interface Results {
  bool: boolean;
  string: string;
}

export interface CelExpression<Result> {
  readonly ast: CelNode;
  /** The variables' values come from `toCel`. Throws a CelError. */
  evaluate(variables: ReadonlyMap<string, unknown>, evaluation: Evaluation): Result;
}

/** Compiles the expressions of one scope, and remembers the recent ones. The library is loaded with the first. */
export class CelCompiler {
  readonly #scope: CelScope;
  readonly #compiled = new RecentlyUsed<string, Program | CelError>(500, () => 1);
  #environment: CelEnvironment | undefined;

  constructor(scope: CelScope) {
    this.#scope = scope;
  }

  /** Throws a CelError. */
  compile<Type extends keyof Results>(source: string, type: Type): CelExpression<Results[Type]> {
    if (source.length > longestExpression) throw new CelError(`it is longer than ${longestExpression} characters`);
    const program = cached(this.#compiled, source, () => this.#compile(source));
    if (program instanceof CelError) throw program;
    const wrongType = `it must give a ${type}`;
    if (program.type !== type && !program.type.startsWith("dyn"))
      throw new CelError(`${wrongType}, not ${program.type}`);
    return {
      ast: program.ast,
      evaluate(variables, evaluation) {
        try {
          const result = program.run(variables, evaluation);
          if (typeof result !== (type === "bool" ? "boolean" : "string")) throw new Error(wrongType);
          return result as Results[Type];
        } catch (error) {
          throw new CelError(error);
        }
      },
    };
  }

  #compile(source: string): Program | CelError {
    this.#environment ??= new CelEnvironment(this.#scope);
    try {
      return this.#environment.compile(source);
    } catch (error) {
      return new CelError(error);
    }
  }
}
