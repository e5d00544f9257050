import type { z } from "zod";
import { fullName, isRecord, type KubeObject } from "../object.ts";
import { Problem } from "../problem.ts";
import { firstFew } from "../text.ts";

export function invalidObject(object: KubeObject, errors: readonly string[]): Problem {
  return new Problem(
    object.kind === "ClusterClass" ? "InvalidClusterClass" : "InvalidCluster",
    `${object.kind} ${fullName(object.metadata)}: ${firstFew(errors, 10)}`,
  );
}

/** Throws a Problem that names each field at fault. */
export function parseSpec<Schema extends z.ZodType>(schema: Schema, object: KubeObject): z.output<Schema> {
  const error = ({ input }: { input?: unknown }): string | undefined => (input === undefined ? "missing" : undefined);
  const parsed = schema.safeParse(withoutNulls(object.spec ?? {}), { error });
  if (parsed.success) return parsed.data;
  const errors = parsed.error.issues.map(({ path, message }) => {
    const field = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
    return `spec${field}: ${message.replace(/^Invalid (input|option): /, "")}`;
  });
  throw invalidObject(object, errors);
}

/** As the API server drops them. Values and schemas are the user's own, where a null may be meant. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).flatMap(([key, member]) => {
    if (key === "value" || key === "openAPIV3Schema") return [[key, member]];
    return member === null ? [] : [[key, withoutNulls(member)]];
  });
  return Object.fromEntries(entries);
}
