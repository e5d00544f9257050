import { isDeepStrictEqual } from "node:util";
import { type FieldPath, valueAt } from "../../api/field-path.ts";
import { type FieldSet, isRecord, type KubeObject } from "../../api/object.ts";
import { allFields } from "./field-sets.ts";
import { isKeyedList, isSameItem, memberOf } from "./list-items.ts";
import { type FieldState, formatListPath, stepFor } from "./list-paths.ts";
import { entriesOf, fieldsAppliedBy } from "./managed-fields.ts";
import { withoutNulls } from "./merge.ts";

export interface ContestedField {
  /** As `ignore-fields` takes it. */
  readonly path: string;
  /** Absent if the field was removed, of which the server keeps no record. */
  readonly manager: string | undefined;
}

/** The declared fields that someone has changed or removed since `applier` set them. */
export function contestedFields(body: KubeObject, live: KubeObject, applier: string): ContestedField[] {
  const ours = fieldsAppliedBy(live, applier);
  // The server rewrites some values, such as quantities, so a field that is still ours has not been changed.
  return differing({ declared: withoutNulls(body), live, fields: allFields(live) })
    .filter((members) => !covers(ours, members))
    .map((members) => ({
      path: formatListPath(members.map(stepFor)),
      manager: entriesOf(live).find(({ fieldsV1 = {} }) => covers(fieldsV1, members))?.manager,
    }));
}

/** As a field set's members. */
function differing({ declared, live, fields }: FieldState): FieldPath[] {
  const under = (member: string, child: unknown, liveChild: unknown): FieldPath[] =>
    differing({ declared: child, live: liveChild, fields: fields?.[member] }).map((path) => [member, ...path]);
  if (isRecord(declared) && isRecord(live))
    return Object.entries(declared).flatMap(([key, child]) => under(`f:${key}`, child, live[key]));
  if (Array.isArray(declared) && Array.isArray(live) && isKeyedList(fields)) {
    const counterpartOf = (item: unknown): unknown => live.find((each) => isSameItem(item, each, fields));
    return declared.flatMap((item) => under(memberOf(item, fields), item, counterpartOf(item)));
  }
  const isEmptyList = Array.isArray(declared) && declared.length === 0;
  return isDeepStrictEqual(declared, live) || (isEmptyList && live === undefined) ? [] : [[]];
}

/** It has the field, or as a leaf the atomic map that holds it. */
function covers(fields: FieldSet, members: FieldPath): boolean {
  return valueAt(fields, members) !== undefined || isDeepStrictEqual(valueAt(fields, members.slice(0, -1)), {});
}
