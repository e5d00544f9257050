import { isRecord } from "./object.ts";

/** The fields of `declared` that parsing left out, which are those that the schema does not have. A null is no field. */
export function droppedFields(declared: unknown, parsed: unknown, parent = ""): string[] {
  if (Array.isArray(declared) && Array.isArray(parsed))
    return declared.flatMap((item, index) => droppedFields(item, parsed[index], `${parent}[${index}]`));
  if (!isRecord(declared) || !isRecord(parsed)) return [];
  return Object.entries(declared).flatMap(([key, member]) => {
    const field = parent ? `${parent}.${key}` : key;
    if (Object.hasOwn(parsed, key)) return droppedFields(member, parsed[key], field);
    return (member ?? null) === null ? [] : [field];
  });
}
