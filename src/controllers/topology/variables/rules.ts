import { toJson } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import { truncate } from "../../../api/text.ts";
import { CelBudget } from "../../../cel/cost.ts";
import { CelCompiler } from "../../../cel/expression.ts";
import { descendantsOf } from "../../../cel/syntax.ts";
import { celDuration, celNone, toCel } from "../../../cel/values.ts";
import { asSchema, childrenOf, fieldSchema, listOf, type VariableSchema } from "./schema.ts";

/** A variable's `x-kubernetes-validations`, as the API server evaluates them when an object is created. */

type Rule = NonNullable<VariableSchema["x-kubernetes-validations"]>[number];

const compiler = new CelCompiler({ variables: ["self", "oldSelf"] });

interface Place {
  readonly schema: VariableSchema;
  readonly value: unknown;
  readonly path: string;
  readonly rules: readonly Rule[];
}

function placesWithRules(schema: VariableSchema, value: unknown, path: string): Place[] {
  if (value === undefined || value === null) return [];
  const rules = listOf(schema["x-kubernetes-validations"]).filter(isRecord) as Rule[];
  return [
    ...(rules.length > 0 ? [{ schema, value, path, rules }] : []),
    ...childrenOf(schema, value, path).flatMap(([child, ...rest]) => (child ? placesWithRules(child, ...rest) : [])),
  ];
}

const describe = ({ rule }: Rule): string => `the CEL rule ${truncate(toJson(rule ?? ""), 200)}`;

/** A transition rule compares with the value before an edit, which only an admission webhook sees. */
function needsOldValue({ rule, optionalOldSelf }: Rule): boolean {
  const { ast } = compiler.compile(String(rule), "bool");
  return !optionalOldSelf && descendantsOf(ast).some(({ op, args }) => op === "id" && args === "oldSelf");
}

/** Each rule that a value breaks, as "path: message". The value must fit the rest of its schema. */
export function brokenRules(schema: VariableSchema, value: unknown, path: string, budget = new CelBudget()): string[] {
  const errors: string[] = [];
  for (const place of placesWithRules(schema, value, path)) {
    for (const rule of place.rules) {
      if (budget.isExceeded)
        return errors.length > 0 ? errors : [`${place.path}: the rules before it used up the cost limit`];
      try {
        const message = needsOldValue(rule) ? undefined : check(rule, place, budget);
        if (message) errors.push(`${place.path}${rule.fieldPath ?? ""}: ${truncate(message, 500)}`);
      } catch (error) {
        errors.push(`${place.path}: ${describe(rule)} cannot be evaluated: ${messageOf(error)}`);
      }
    }
  }
  return errors;
}

/** A warning for each transition rule that applies to this value, and that `brokenRules` therefore passed over. */
export function uncheckedRules(schema: VariableSchema, value: unknown, path: string): string[] {
  return placesWithRules(schema, value, path).flatMap((place) =>
    place.rules
      .filter(needsOldValue)
      .map((rule) => `${place.path}: ${describe(rule)} reads oldSelf, and was not checked`),
  );
}

function check(rule: Rule, { schema, value }: Place, budget: CelBudget): string | undefined {
  const variables = new Map([
    ["self", typed(schema, value, budget)],
    ["oldSelf", celNone()],
  ]);
  if (compiler.compile(String(rule.rule), "bool").evaluate(variables, { budget })) return undefined;
  const fixed = String(rule.message || `failed rule: ${rule.rule}`);
  if (!rule.messageExpression) return fixed;
  const expression = compiler.compile(String(rule.messageExpression), "string");
  try {
    return expression.evaluate(variables, { budget }).trim() || fixed;
  } catch {
    // As in the API server: the value is refused all the same.
    return fixed;
  }
}

/** The schema decides a value's type in CEL, and the names of an object's properties. */
function typed(schema: VariableSchema, value: unknown, budget: CelBudget): unknown {
  budget.spend(1);
  if (Array.isArray(value)) return value.map((item) => typed(asSchema(schema.items) ?? {}, item, budget));
  if (isRecord(value)) {
    const isProperty = (key: string): boolean => isRecord(schema.properties) && Object.hasOwn(schema.properties, key);
    return new Map(
      Object.entries(value).flatMap(([key, item]) => {
        const converted = typed(fieldSchema(schema, key) ?? {}, item, budget);
        return (isProperty(key) ? namesOf(key) : [key]).map((name) => [name, converted] as const);
      }),
    );
  }
  if (schema.type === "number") return Number(value);
  if (typeof value !== "string") return toCel(value);
  if (schema.format === "date" || schema.format === "date-time") return new Date(value);
  if (schema.format === "byte") return new Uint8Array(Buffer.from(value, "base64"));
  return schema.format === "duration" ? celDuration(value) : value;
}

const reserved =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;
const escapes: Record<string, string> = { __: "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__" };

function namesOf(property: string): string[] {
  if (reserved.test(property)) return [property, `__${property}__`];
  return [property.replace(/__|[./-]/g, (found) => escapes[found] ?? found)];
}
