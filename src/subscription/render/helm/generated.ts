import { isDeepStrictEqual } from "node:util";
import { valueAt, withValueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { isRecord, type KubeObject, refOf } from "../../../api/object.ts";
import { messageOf } from "../../../api/problem.ts";
import { foldStringData } from "../../../apply/rules/declaration.ts";
import {
  around,
  type GeneratedValue,
  markGenerated,
  mayBeGenerated,
  type Path,
  textAt,
  withoutGenerated,
  write,
} from "../../../apply/rules/generated-values.ts";
import { isSecret, isTask } from "../../../apply/rules/kinds.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import { BuildError } from "../builder/error.ts";
import { stableChecksum } from "./checksum.ts";
import { differingSpans } from "./spans.ts";

const remedy = "set it through the chart's values";

/** Compares renders of one chart, and gives the first with whatever differs among them marked as generated. */
export function markDifferences(renders: readonly (readonly Manifest[])[], chartFile: string): Manifest[] {
  const [first = []] = renders;
  const kindsOf = (manifests: readonly Manifest[]): string => manifests.map(({ object }) => object.kind).join();
  if (renders.some((manifests) => kindsOf(manifests) !== kindsOf(first)))
    throw new BuildError(chartFile, `which objects the chart gives is left to chance; ${remedy}`);

  const compared = first.map(({ origin }, index) => {
    const samples = renders.map((manifests) => (manifests[index] as Manifest).object);
    return { origin, ...compare(samples, origin.file) };
  });
  const marked = compared.map(({ origin, object, values }) => ({ origin, object: markGenerated(object, values) }));
  return compared.map(({ origin, object, values }) => {
    const checksums = values.filter(({ path }) => isChecksum(object, path));
    const stabilized = checksums.reduce(
      (result, { path }) => write(result, path, stableChecksum(object, marked)),
      object,
    );
    const others = values.filter((value) => !checksums.includes(value));
    return { origin, object: markGenerated(stabilized, others) };
  });
}

function compare(given: readonly KubeObject[], file: string): { object: KubeObject; values: GeneratedValue[] } {
  const [original] = given as [KubeObject];
  if (given.every((sample) => isDeepStrictEqual(sample, original))) return { object: original, values: [] };

  const name = stableName(given);
  const samples = given.map((sample) => {
    const named = isTask(sample) ? withValueAt(sample, ["metadata", "name"], name) : sample;
    return isSecret(refOf(sample)) ? folded(named, file) : named;
  });
  const values = differingPaths(samples, []).map((path): GeneratedValue => {
    if (!mayBeGenerated(path))
      throw new BuildError(file, `${path.join(".")} of a ${original.kind} differs on every render; ${remedy}`);
    const texts = samples.map((sample) => textAt(sample, path));
    return texts.every((text) => text !== undefined) ? { path, spans: differingSpans(texts) } : { path };
  });
  const object = samples[0] as KubeObject;
  if (name === original.metadata.name) return { object, values };

  // A Job is given a random name so that it can change. A name made from its content does the same.
  const suffix = digestOf(withoutGenerated(markGenerated(object, values)).spec ?? {}).slice(0, 8);
  return { object: withValueAt(object, ["metadata", "name"], `${name.slice(0, 54)}-${suffix}`), values };
}

/** The pipeline folds `stringData` into `data`, so that is where the values will be. */
function folded(secret: KubeObject, file: string): KubeObject {
  try {
    return foldStringData(secret);
  } catch (error) {
    throw new BuildError(file, messageOf(error));
  }
}

function stableName(samples: readonly KubeObject[]): string {
  const names = samples.map(({ metadata }) => metadata.name);
  const parts = around(names[0] as string, differingSpans(names));
  return parts.length === 1 ? parts.join("") : parts.join("").replace(/^[.-]+|[.-]+$/g, "") || "task";
}

export function differingPaths(samples: readonly unknown[], path: Path): Path[] {
  const [first] = samples;
  if (samples.every((sample) => isDeepStrictEqual(sample, first))) return [];
  if (Array.isArray(first) && samples.every((sample) => Array.isArray(sample) && sample.length === first.length)) {
    const names = first.map((item) => valueAt(item, ["name"]));
    return names.flatMap((name, index) => {
      const items = samples.map((sample) => (sample as unknown[])[index]);
      const isKey =
        typeof name === "string" &&
        names.indexOf(name) === names.lastIndexOf(name) &&
        items.every((item) => valueAt(item, ["name"]) === name);
      return differingPaths(items, [...path, isKey ? { name } : index]);
    });
  }
  const keys = isRecord(first) ? Object.keys(first) : [];
  if (!samples.every((sample) => isRecord(sample) && isDeepStrictEqual(Object.keys(sample), keys))) return [path];
  return keys.flatMap((key) =>
    differingPaths(
      samples.map((sample) => valueAt(sample, [key])),
      [...path, key],
    ),
  );
}

function isChecksum(object: KubeObject, path: Path): boolean {
  const [parent, key] = path.slice(-2);
  const isNamedSo = parent === "annotations" && typeof key === "string" && /checksum|hash|sha\d|digest/i.test(key);
  return isNamedSo && /^[0-9a-f]{32,}$/.test(textAt(object, path) ?? "");
}
