import { groupBy } from "../../../api/collections.ts";
import { isRecord } from "../../../api/object.ts";
import { markConfidential } from "../../../apply/rules/confidential.ts";
import type { Manifest } from "../../../manifest/manifest.ts";
import type { Exit } from "../builder/program.ts";
import { differingPaths } from "./generated.ts";
import type { ValuesLayer } from "./values.ts";

/**
 * A template may encode, cut or hash a value, so searching the output for it would miss some. The chart is rendered once
 * more with other values in place of the secret ones, and whatever differs has come from them.
 */

export function secretKeyOf(layers: readonly ValuesLayer[]): string | undefined {
  return layers.flatMap(({ secretKey }) => secretKey ?? []).join() || undefined;
}

export function withDecoys(layers: readonly ValuesLayer[]): ValuesLayer[] {
  return layers.map((layer) =>
    layer.secretKey ? { ...layer, values: decoyOf(layer.values) as ValuesLayer["values"] } : layer,
  );
}

const alphabets = ["0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ"];

/** It has the same form, so that it passes the same checks. Booleans stay, as they decide which objects there are. */
export function decoyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(decoyOf);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, decoyOf(item)]));
  if (typeof value === "number") return value + 1;
  if (typeof value === "bigint") return -value;
  if (typeof value !== "string" || !value) return value;
  const decoy = value.replace(/[a-z\d]/gi, (character) => {
    const alphabet = alphabets.find((each) => each.includes(character)) as string;
    return alphabet[(alphabet.indexOf(character) + 1) % alphabet.length] as string;
  });
  return decoy === value ? `x${value}` : decoy;
}

/** Helm's error, less the words that it does not also say with decoys. If those pass, only the template's name is left. */
export function commonTo(stderr: string, withDecoys: Exit): string {
  if ("output" in withDecoys) {
    const [template = ""] = /\S*templates\/[\w./-]*\w(:\d+)?/.exec(stderr) ?? [];
    return `${template} the chart refuses a secret value, and its message is withheld; run helm template to see it`;
  }
  const words = new Set(withDecoys.stderr.split(/\s+/));
  return stderr.replace(/\S+/g, (word) => (words.has(word) ? word : "***"));
}

/** `decoy` is absent if the chart refused those values. An object that it lacks is confidential as a whole. */
export function markSecretFields(
  renders: readonly (readonly Manifest[])[],
  decoy: readonly Manifest[] | undefined,
  key: string,
): Manifest[][] {
  const [first = []] = renders;
  const groupOf = ({ object, origin }: Manifest): string => `${object.kind} ${origin.file}`;
  const [groups, decoyGroups] = [groupBy(first, groupOf), groupBy(decoy ?? [], groupOf)];
  const marks = first.map((manifest, index) => {
    const [group = [], others = []] = [groups, decoyGroups].map((each) => each.get(groupOf(manifest)));
    const other = group.length === others.length ? others[group.indexOf(manifest)] : undefined;
    const { name } = manifest.object.metadata;
    const isRandom = renders.some((each) => each[index]?.object.metadata.name !== name);
    return { paths: other ? differingPaths([manifest.object, other.object], []) : [[]], name: isRandom ? "" : name };
  });
  return renders.map((manifests) =>
    manifests.map(({ object, origin }, index) => {
      const { paths = [], name } = marks[index] ?? {};
      return { object: paths.length > 0 ? markConfidential(object, key, paths, name) : object, origin };
    }),
  );
}
