import { valueAt, withValueAt } from "../../api/field-path.ts";
import { isRecord } from "../../api/object.ts";
import type { StatusDetails } from "../../kube/errors.ts";

type Cause = NonNullable<StatusDetails["causes"]>[number];

/** The server calls some fields that exclude each other invalid rather than forbidden. */
const excluded = /only allowed for|may not be specified when/;

/**
 * A merged object without what Git does not declare and the server refuses beside what Git does, such as the default
 * `rollingUpdate` beside `type: Recreate`. It is `merged` itself if the causes name nothing of the kind.
 * Each list of `merged` must begin with the declared items.
 */
export function withoutClashes<T>(merged: T, declared: unknown, causes: readonly Cause[]): T {
  // Last first, since removing an item moves those after it.
  return causes.reduceRight((result, cause) => {
    const path = (cause.field ?? "").split(/[.[\]]+/).filter(Boolean);
    return resolve(result, declared, path, cause, false) as T;
  }, merged);
}

function resolve(merged: unknown, declared: unknown, path: string[], cause: Cause, inItem: boolean): unknown {
  const [step = "", ...rest] = path;
  const { reason, message = "" } = cause;
  if (Array.isArray(merged) && Array.isArray(declared)) {
    const [index, field = ""] = [Number(step), rest[0]];
    if (rest.length === 1 && (reason === "FieldValueDuplicate" || reason === "FieldValueRequired")) {
      // An item whose key was edited by hand is a second item, with the name of the first or, like it, with none.
      const clashes = (item: unknown): boolean =>
        declared.some((each) => valueAt(each, [field]) === valueAt(item, [field]));
      const kept = merged.filter((item, at) => at < declared.length || !clashes(item));
      return kept.length < merged.length ? kept : merged;
    }
    const item = resolve(merged[index], declared[index], rest, cause, true);
    return item === merged[index] ? merged : merged.with(index, item);
  }
  if (!isRecord(merged) || !isRecord(declared)) return merged;
  if (rest.length > 0) {
    const child = resolve(merged[step], declared[step], rest, cause, inItem);
    return child === merged[step] ? merged : { ...merged, [step]: child };
  }

  if (reason !== "FieldValueForbidden" && !excluded.test(message)) return merged;
  if (!(step in declared)) return withValueAt(merged, [step], undefined);
  // Of two alternatives, such as a probe's handlers, the server names either.
  const stated = Object.entries(merged).filter(([key]) => key in declared);
  return inItem && stated.length < Object.keys(merged).length ? Object.fromEntries(stated) : merged;
}
