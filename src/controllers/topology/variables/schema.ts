import { isDeepStrictEqual } from "node:util";
import { toJson } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import { count, firstFew, truncate } from "../../../api/text.ts";
import { compilePattern } from "../template/regexp.ts";
import { hasFormat } from "./formats.ts";

/** The `openAPIV3Schema` of a ClusterClass variable. */
export interface VariableSchema {
  readonly type?: string;
  readonly description?: string;
  readonly example?: unknown;
  readonly default?: unknown;
  readonly enum?: readonly unknown[];
  readonly properties?: Readonly<Record<string, VariableSchema>>;
  readonly additionalProperties?: VariableSchema | boolean;
  readonly required?: readonly string[];
  readonly minProperties?: number;
  readonly maxProperties?: number;
  readonly items?: VariableSchema;
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly uniqueItems?: boolean;
  readonly format?: string;
  readonly pattern?: string;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: boolean;
  readonly exclusiveMaximum?: boolean;
  readonly allOf?: readonly VariableSchema[];
  readonly anyOf?: readonly VariableSchema[];
  readonly oneOf?: readonly VariableSchema[];
  readonly not?: VariableSchema;
  readonly "x-kubernetes-preserve-unknown-fields"?: boolean;
  readonly "x-kubernetes-int-or-string"?: boolean;
  readonly "x-kubernetes-validations"?: readonly {
    readonly rule?: string;
    readonly message?: string;
    readonly messageExpression?: string;
    readonly fieldPath?: string;
    readonly optionalOldSelf?: boolean;
  }[];
}

// Below its top, a schema is not checked by any CRD, so every keyword may hold anything.
export const asSchema = (value: unknown): VariableSchema | undefined => (isRecord(value) ? value : undefined);
export const listOf = <T>(value: readonly T[] | undefined): readonly T[] => (Array.isArray(value) ? value : []);
const propertiesOf = (schema: VariableSchema): [string, VariableSchema][] =>
  Object.entries(isRecord(schema.properties) ? schema.properties : {}).map(([key, each]) => [
    key,
    asSchema(each) ?? {},
  ]);

export function fieldSchema(
  { properties, additionalProperties }: VariableSchema,
  key: string,
): VariableSchema | undefined {
  if (isRecord(properties) && Object.hasOwn(properties, key)) return asSchema(properties[key]) ?? {};
  return asSchema(additionalProperties);
}

/**
 * An absent or null value takes the schema's default. Nested defaults fill only objects that are present.
 * Neither argument is changed.
 */
export function withDefaults(schema: VariableSchema, value: unknown): unknown {
  const given = value ?? structuredClone(schema.default) ?? value;
  if (Array.isArray(given)) return given.map((item) => withDefaults(asSchema(schema.items) ?? {}, item));
  if (!isRecord(given)) return given;
  const absent = propertiesOf(schema).filter(([key]) => !Object.hasOwn(given, key));
  return Object.fromEntries(
    [
      ...Object.entries(given).map(([key, item]) => [key, withDefaults(fieldSchema(schema, key) ?? {}, item)]),
      ...absent.map(([key, property]) => [key, withDefaults(property, undefined)]),
    ].filter(([, item]) => item !== undefined),
  );
}

/**
 * Every way in which a value, already defaulted, breaks its schema, each as "path: what it must be".
 * The value itself is never quoted, as it may be a credential. CEL rules are left to `rules.ts`.
 */
export function violations(schema: VariableSchema, value: unknown, path: string): string[] {
  return check(schema, value, path, true);
}

export function childrenOf(
  schema: VariableSchema,
  value: unknown,
  path: string,
): [VariableSchema | undefined, unknown, string][] {
  if (Array.isArray(value)) return value.map((item, index) => [asSchema(schema.items), item, `${path}[${index}]`]);
  if (!isRecord(value)) return [];
  return Object.entries(value).map(([key, item]) => [fieldSchema(schema, key), item, `${path}.${key}`]);
}

/** A schema under `allOf` and its kin names only the fields that it constrains, so it is not `closed`. */
function check(schema: VariableSchema, value: unknown, path: string, closed: boolean): string[] {
  const wrongType = typeError(schema, value);
  if (wrongType) return [`${path}: ${wrongType}`];
  const errors = [...keywordErrors(schema, value), ...alternativeErrors(schema, value, path)];
  const missing = isRecord(value) ? listOf(schema.required).filter((key) => !Object.hasOwn(value, String(key))) : [];
  const open = schema["x-kubernetes-preserve-unknown-fields"] || schema.additionalProperties === true;
  return [
    ...errors.map((fault) => `${path}: ${fault}`),
    ...missing.map((key) => `${path}.${key}: is required`),
    ...listOf(schema.allOf).flatMap((each) => check(asSchema(each) ?? {}, value, path, false)),
    ...childrenOf(schema, value, path).flatMap(([child, item, at]) => {
      if (child) return check(child, item, at, closed);
      if (!closed || open || Array.isArray(value)) return [];
      const known = propertiesOf(schema).map(([key]) => key);
      return [`${at}: is not in the schema${known.length > 0 ? `, which has ${firstFew(known, 8, ", ")}` : ""}`];
    }),
  ];
}

function typeOf(value: unknown): string {
  if (value === null || value === undefined) return "null";
  if (typeof value === "bigint" || Number.isInteger(value)) return "integer";
  return Array.isArray(value) ? "array" : typeof value;
}

function typeError(schema: VariableSchema, value: unknown): string | undefined {
  const found = typeOf(value);
  if (schema["x-kubernetes-int-or-string"]) {
    return found === "integer" || found === "string" ? undefined : `must be an integer or a string, not ${found}`;
  }
  const { type } = schema;
  if (!type || type === found || (type === "number" && found === "integer")) return undefined;
  const hint = type === "string" && ["integer", "number", "boolean"].includes(found) ? "; put it in quotes" : "";
  return `must be of type ${typeof type === "string" ? type : toJson(type)}, not ${found}${hint}`;
}

function* keywordErrors(schema: VariableSchema, value: unknown): Iterable<string> {
  const choices = listOf(schema.enum);
  if (choices.length > 0 && !choices.some((choice) => isDeepStrictEqual(choice, value))) {
    yield `must be one of ${firstFew(
      choices.map((choice) => toJson(choice)),
      10,
      ", ",
    )}`;
  }
  if (typeof value === "string") yield* stringErrors(schema, value);
  if (typeof value === "number" || typeof value === "bigint") yield* numberErrors(schema, value);
  if (isRecord(value))
    yield* sizeErrors(Object.keys(value).length, schema.minProperties, schema.maxProperties, "field");
  if (!Array.isArray(value)) return;
  yield* sizeErrors(value.length, schema.minItems, schema.maxItems, "item");
  if (schema.uniqueItems && new Set(value.map(canonical)).size < value.length) yield "must not repeat an item";
}

function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (!isRecord(value)) return toJson(value);
  return `{${Object.keys(value)
    .sort()
    .map((key) => `${toJson(key)}:${canonical(value[key])}`)}}`;
}

function* sizeErrors(size: number, least: unknown, most: unknown, noun: string): Iterable<string> {
  if (typeof least === "number" && size < least) yield `must have at least ${count(least, noun)}`;
  if (typeof most === "number" && size > most) yield `must have at most ${count(most, noun)}`;
}

function* stringErrors({ minLength, maxLength, format, pattern }: VariableSchema, text: string): Iterable<string> {
  yield* sizeErrors([...text].length, minLength, maxLength, "character");
  if (typeof format === "string" && !hasFormat(text, format)) yield `must have the format ${format}`;
  if (typeof pattern !== "string") return;
  try {
    if (!compilePattern(pattern).test(text)) yield `must match ${truncate(pattern, 200)}`;
  } catch (error) {
    yield `cannot be checked against the class's pattern: ${messageOf(error)}`;
  }
}

function* numberErrors(schema: VariableSchema, value: number | bigint): Iterable<string> {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum } = schema;
  if (typeof minimum === "number" && (exclusiveMinimum ? value <= minimum : value < minimum)) {
    yield `must be ${exclusiveMinimum ? "more than" : "at least"} ${minimum}`;
  }
  if (typeof maximum === "number" && (exclusiveMaximum ? value >= maximum : value > maximum)) {
    yield `must be ${exclusiveMaximum ? "less than" : "at most"} ${maximum}`;
  }
}

function* alternativeErrors(schema: VariableSchema, value: unknown, path: string): Iterable<string> {
  for (const keyword of ["anyOf", "oneOf"] as const) {
    const results = listOf(schema[keyword]).map((each) => check(asSchema(each) ?? {}, value, path, false));
    const fitting = results.filter((errors) => errors.length === 0).length;
    if (results.length > 0 && fitting === 0)
      yield `fits no schema of ${keyword} (${truncate(firstFew(results.flat()), 400)})`;
    if (keyword === "oneOf" && fitting > 1) yield `must fit exactly one schema of oneOf, but fits ${fitting}`;
  }
  const forbidden = asSchema(schema.not);
  if (forbidden && check(forbidden, value, path, false).length === 0) yield "must not fit the schema under not";
}
