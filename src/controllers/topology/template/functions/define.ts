import { count } from "../../../../api/text.ts";
import { Version } from "../../../../manifest/helm-version.ts";
import { type Budget, checkLength, Fault } from "../limits.ts";
import { type Dict, isNil, typeName, type Value, weigh } from "../values.ts";

/** What a function receives for each kind of parameter. The last three take no argument of their own. */
interface Received {
  any: Value;
  string: string;
  int: number;
  bool: boolean;
  list: Value[];
  dict: Dict;
  version: Version;
  /** The remaining arguments. */
  rest: Value[];
  /** The remaining arguments, not yet evaluated. */
  lazy: (() => Value)[];
  budget: Budget;
}

type Parameter = keyof Received;

export interface TemplateFunction {
  readonly parameters: readonly Parameter[];
  readonly run: (...args: never) => Value;
  /** It never looks into the items of a collection, so their size is not paid for. */
  readonly shallow?: boolean;
}

export type TemplateFunctions = Readonly<Record<string, TemplateFunction>>;

/** The work of `run` must be linear in its arguments, or be paid for through a "budget" parameter. */
export function define<const Parameters extends readonly Parameter[]>(
  parameters: Parameters,
  run: (...args: { [Index in keyof Parameters]: Received[Parameters[Index]] }) => Value,
): TemplateFunction {
  return { parameters, run };
}

export function shallow(definition: TemplateFunction): TemplateFunction {
  return { ...definition, shallow: true };
}

export function invoke(
  name: string,
  definition: TemplateFunction,
  args: readonly (() => Value)[],
  budget: Budget,
): Value {
  const { parameters } = definition;
  const fixed = parameters.filter((kind) => kind !== "rest" && kind !== "lazy" && kind !== "budget").length;
  const variadic = parameters.includes("rest") || parameters.includes("lazy");
  if (args.length < fixed || (args.length > fixed && !variadic)) {
    throw new Fault(`${name} takes ${variadic ? "at least " : ""}${count(fixed, "argument")}, not ${args.length}`);
  }
  const values = (parameters.includes("lazy") ? args.slice(0, fixed) : args).map((argument) => argument());
  try {
    for (const value of values) if (!definition.shallow || typeof value === "string") weigh(value, budget);
    let next = 0;
    const received = parameters.map((kind) => {
      if (kind === "budget") return budget;
      if (kind === "lazy") return args.slice(fixed);
      return kind === "rest" ? values.slice(fixed) : accept(kind, values[next++], next);
    });
    const result = definition.run(...(received as never));
    if (!definition.shallow) weigh(result, budget);
    else if (typeof result === "string") checkLength(result.length);
    return result;
  } catch (error) {
    throw error instanceof Fault && error.offset === undefined ? new Fault(`${name}: ${error.message}`) : error;
  }
}

/** The argument at `position`, counted from one, as that kind of parameter receives it. */
export function accept<Kind extends Parameter>(kind: Kind, value: Value, position: number): Received[Kind] {
  const accepted = convert(kind, value);
  if (accepted !== undefined || kind === "any") return accepted as Received[Kind];
  const found = isNil(value) ? "is not set" : `is of type ${typeName(value)}`;
  const hint = kind === "int" && typeof value === "number" ? "; convert it with int" : "";
  throw new Fault(`argument ${position} must be ${kind === "int" ? "an" : "a"} ${kind}, but ${found}${hint}`);
}

function convert(kind: Parameter, value: Value): unknown {
  switch (kind) {
    case "string":
      return typeof value === "string" ? value : undefined;
    case "int":
      return typeof value === "bigint" ? Number(value) : undefined;
    case "bool":
      return typeof value === "boolean" ? value : undefined;
    case "list":
      return Array.isArray(value) ? value : undefined;
    case "dict":
      if (isNil(value)) return new Map();
      return value instanceof Map ? value : undefined;
    case "version":
      return value instanceof Version ? value : undefined;
    default:
      return value;
  }
}
