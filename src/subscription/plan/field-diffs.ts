import { isDeepStrictEqual } from "node:util";
import { cached } from "../../api/collections.ts";
import { formatFieldPath, withValueAt } from "../../api/field-path.ts";
import { annotations, labels } from "../../api/keys.ts";
import { isRecord, type KubeObject, refOf } from "../../api/object.ts";
import { changedFields } from "../../apply/fields/diff.ts";
import { confidentialPathsOf, hideFields } from "../../apply/rules/confidential.ts";
import {
  around,
  type GeneratedValue,
  generatedValuesOf,
  type Path,
  read,
  textAt,
  write,
} from "../../apply/rules/generated-values.ts";
import { isSecret } from "../../apply/rules/kinds.ts";
import type { FieldDiff } from "./plan.ts";

const masked = "***";
const bookkeeping = [
  ...[
    annotations.digest,
    annotations.shelters,
    annotations.handedOff,
    annotations.emptyLists,
    annotations.generated,
    annotations.confidential,
    annotations.keepGenerated,
    annotations.fieldManager,
  ].map((key) => ["metadata", "annotations", key]),
  ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"],
  ["metadata", "labels", labels.managed],
];

/**
 * What a reader would call the differences. A Secret's values and generated passwords never appear in them.
 * Give `declared` if `after` has kept the generated values of `before`.
 */
export function fieldDiffs(before: KubeObject, after: KubeObject, declared = after): FieldDiff[] {
  const paths = [...[before, after].flatMap(confidentialPathsOf), ...pathsToHideWhole(before, after, declared)];
  // Each distinct value gets a number, so that a change still shows. The numbers go before anything is returned.
  const numbers = new Map<string, number>();
  const hide = (text: string): string => `${masked}\0${cached(numbers, text, () => numbers.size)}\0`;
  const [was, is] = [before, after].map((object) => hideFields(presentable(object), paths, hide));
  return changedFields(was as KubeObject, is as KubeObject)
    .flatMap(({ path, ...sides }) => refine({ ...sides, path: formatFieldPath(path) }))
    .flatMap((diff) => (isSecret(refOf(after)) && /^(data|stringData)\b/.test(diff.path) ? mask(diff) : diff))
    .map((diff) => (numbers.size > 0 ? (withoutNumbers(diff) as FieldDiff) : diff));
}

/**
 * A mark describes the render, and a kept password may be longer than the rendered one, so the mark may cover only part
 * of it. The text around a password is shown only where both sides mark it alike and `after` bears the mark out.
 */
function pathsToHideWhole(before: KubeObject, after: KubeObject, declared: KubeObject): Path[] {
  const markedLengths = (object: KubeObject, path: Path): unknown =>
    markAt(object, path)?.spans?.map(([start, end]) => end - start) ?? markAt(object, path) !== undefined;
  const isMarkedAlike = (path: Path): boolean =>
    read(before, path) === undefined || isDeepStrictEqual(markedLengths(before, path), markedLengths(after, path));
  return [before, after]
    .flatMap(generatedValuesOf)
    .map(({ path }) => path)
    .filter((path) => !isMarkedAlike(path) || hiddenText(after, path) !== hiddenText(declared, path));
}

function markAt(object: KubeObject, path: Path): GeneratedValue | undefined {
  return generatedValuesOf(object).find((value) => isDeepStrictEqual(value.path, path));
}

function withoutNumbers(value: unknown): unknown {
  if (typeof value === "string") return value.replace(/\0\d+\0/g, "");
  if (Array.isArray(value)) return value.map(withoutNumbers);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withoutNumbers(item)]));
}

function presentable(object: KubeObject): KubeObject {
  // A Secret's data is masked after the comparison. A password may also stand among its annotations.
  const hidden = generatedValuesOf(object)
    .filter(({ path }) => !isSecret(refOf(object)) || path[0] === "metadata")
    .reduce((result, { path }) => write(result, path, hiddenText(result, path)), object);
  return bookkeeping.reduce((result, path) => withValueAt(result, path, undefined), hidden);
}

/** The text around a generated value may change, and that much is shown. */
function hiddenText(object: KubeObject, path: Path): string {
  const spans = markAt(object, path)?.spans;
  return spans ? around(textAt(object, path) ?? "", spans).join(masked) : masked;
}

/** Goes into lists, by the items' names where they have them, so that one changed image is one line. */
function refine({ path, before, after }: FieldDiff): FieldDiff[] {
  if (isDeepStrictEqual(before, after)) return [];
  const whole = [{ path, before, after }];
  const pairs =
    Array.isArray(before) && Array.isArray(after)
      ? pairItems(before, after)
      : isRecord(before) && isRecord(after)
        ? pairFields(before, after)
        : undefined;
  const parts = pairs?.flatMap(([step, was, is]) => refine({ path: path + step, before: was, after: is }));
  // With no parts, only the order has changed.
  return parts?.length ? parts : whole;
}

type Pair = [step: string, before: unknown, after: unknown];

function pairFields(before: Record<string, unknown>, after: Record<string, unknown>): Pair[] {
  return Object.keys({ ...before, ...after }).map((key) => [`.${formatFieldPath([key])}`, before[key], after[key]]);
}

function pairItems(before: unknown[], after: unknown[]): Pair[] | undefined {
  const [was, is] = [byName(before), byName(after)];
  if (was && is)
    return [...new Set([...was.keys(), ...is.keys()])].map((name) => [`[${name}]`, was.get(name), is.get(name)]);
  return before.length === after.length ? before.map((item, index) => [`[${index}]`, item, after[index]]) : undefined;
}

function byName(items: unknown[]): Map<string, unknown> | undefined {
  const named = new Map(
    items.flatMap((item) => (isRecord(item) && typeof item.name === "string" ? [[item.name, item]] : [])),
  );
  return named.size === items.length ? named : undefined;
}

function mask(diff: FieldDiff): FieldDiff[] {
  const { path, before, after } = diff;
  if (isRecord(before) || isRecord(after))
    return pairFields(isRecord(before) ? before : {}, isRecord(after) ? after : {}).flatMap(([step, was, is]) =>
      mask({ path: path + step, before: was, after: is }),
    );
  return [{ path, before: before === undefined ? undefined : masked, after: after === undefined ? undefined : masked }];
}
