import { valueAt } from "../../../api/field-path.ts";
import { toYamlSafeJson } from "../../../api/json.ts";
import { annotations, listIn } from "../../../api/keys.ts";
import { isRecord } from "../../../api/object.ts";
import { childPath } from "../../../manifest/tree.ts";
import { BuildError } from "../builder/error.ts";
import { type Inputs, parseMaps } from "../builder/inputs.ts";
import type { BuildFiles } from "../builder/workspace.ts";
import type { RenderSpec } from "../render-spec.ts";
import { type ClusterFiller, opening } from "../settings/cluster-references.ts";
import { statedIn } from "../settings/render-settings.ts";

/** One `--values` file. Helm merges them, so that the result is exactly that of `helm template -f`. */
export interface ValuesLayer {
  /** Where the values come from, for messages. */
  readonly source: string;
  readonly values: Record<string, unknown>;
  /** Present if the values are secret. It is known only to those who may read them. */
  readonly secretKey?: string;
}

const maxSources = 50;
const objectName = /^(configmap|secret)\/([^/]+)(?:\/([^/]+))?$/i;

/** `values-files`, then `values-from`, then the overrides, with their references to the cluster filled in. */
export async function valuesLayersOf(
  folder: string,
  overridden: Record<string, unknown>,
  spec: Pick<RenderSpec, "subscription">,
  inputs: Inputs,
): Promise<ValuesLayer[]> {
  const layers: ValuesLayer[] = [];
  for (const [key, read] of [
    [annotations.valuesFiles, fromFile],
    [annotations.valuesFrom, fromObject],
  ] as const) {
    const entries = listIn(statedIn(spec, key));
    if (entries.length > maxSources) throw new BuildError(key, `this lists more than ${maxSources}; merge some`);
    for (const entry of entries)
      layers.push(
        ...(await read({ stated: entry.replace(/\?$/, ""), isOptional: entry.endsWith("?") }, inputs, folder)),
      );
  }
  layers.push({ source: "spec.packageOverrides", values: overridden });
  return layers.map((layer, index) => filled(layer, layers.slice(index + 1), inputs.cluster));
}

/** The chart's files, with references filled in among its defaults and those of its unpacked subcharts. */
export function withFilledDefaults(
  files: BuildFiles,
  folder: string,
  layers: readonly ValuesLayer[],
  cluster: ClusterFiller,
): BuildFiles {
  const result = new Map(files);
  for (const [name, bytes] of files) {
    if (!/^(charts\/[^/]+\/)*values\.yaml$/.test(name) || !bytes.includes(opening)) continue;
    const source = childPath(folder, name);
    const documents = parseMaps(bytes, source).map((values) =>
      toYamlSafeJson(filled({ source, values }, name === "values.yaml" ? layers : [], cluster).values),
    );
    result.set(name, Buffer.from(documents.join("\n---\n")));
  }
  return result;
}

interface Entry {
  readonly stated: string;
  readonly isOptional: boolean;
}

const orOptional = "or end its name with ? to make it optional";

async function fromFile({ stated, isOptional }: Entry, inputs: Inputs, folder: string): Promise<ValuesLayer[]> {
  const key = annotations.valuesFiles;
  const name = inputs.cluster.name(stated, key);
  const path = childPath(folder, name);
  const found = name.startsWith("/") ? { failure: "outside" } : await inputs.find(path);
  if ("failure" in found && found.failure === "missing") {
    if (isOptional) return [];
    throw new BuildError(path, `${key} names this file, which does not exist; add it, ${orOptional}`);
  }
  if ("failure" in found || found.entry.type !== "file")
    throw new BuildError(key, `"${name}" is no file of the source; give a file's path from the chart's folder`);
  const documents = parseMaps(await inputs.read(found), found.path);
  const secretKey = inputs.decrypted.get(found.path)?.secretKey;
  return documents.map((values) => ({ source: found.path, values, secretKey }));
}

async function fromObject({ stated, isOptional }: Entry, inputs: Inputs): Promise<ValuesLayer[]> {
  const fail = (message: string): BuildError => new BuildError(annotations.valuesFrom, message);
  if (stated.toLowerCase().startsWith(`secret/${opening}claims.`))
    throw fail("by its claim a cluster could choose any Secret; start the name with text of your own");
  const [, type, name = "", statedKey] = objectName.exec(inputs.cluster.name(stated, annotations.valuesFrom)) ?? [];
  if (!type) throw fail(`"${stated}" must be configmap/NAME or secret/NAME, optionally followed by /KEY`);
  const kind = type.toLowerCase() === "secret" ? "Secret" : "ConfigMap";
  const object = await inputs.object(kind, name);
  if (!object && inputs.lacksHub) {
    const message = "it is not among the hub's files, so the chart is rendered without these values";
    inputs.gaps.push({ origin: { file: `${type}/${name}` }, message });
    return [];
  }
  if (!object && isOptional) return [];
  if (!object) throw fail(`there is no ${kind} "${name}" in the Subscription's namespace; create it, ${orOptional}`);

  const keys = Object.keys(object.data);
  const key = statedKey ?? (keys.length === 1 ? (keys[0] as string) : "values.yaml");
  if (!keys.includes(key)) {
    if (statedKey && isOptional) return [];
    throw fail(`the ${kind} "${name}" has no key "${key}"; add it, or name another as ${type}/${name}/KEY`);
  }
  const source = `${type}/${name}/${key}`;
  const secretKey = kind === "Secret" ? object.uid : undefined;
  return parseMaps(Buffer.from(object.data[key] ?? ""), source).map((values) => ({ source, values, secretKey }));
}

/** A value that a later layer replaces is left alone, so the cluster need not have what it refers to. */
export function filled(layer: ValuesLayer, later: readonly ValuesLayer[], cluster: ClusterFiller): ValuesLayer {
  const fill = (value: unknown, replacements: readonly unknown[]): unknown => {
    if (isRecord(value)) {
      if (!replacements.every(isRecord)) return value;
      const under = (key: string): unknown[] =>
        replacements.map((each) => valueAt(each, [key])).filter((each) => each !== undefined);
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, under(key))]));
    }
    if (replacements.length > 0) return value;
    if (Array.isArray(value)) return value.map((item) => fill(item, []));
    return typeof value === "string" ? cluster.value(value, layer.source) : value;
  };
  const replacements = later.map(({ values }) => values);
  return { ...layer, values: fill(layer.values, replacements) as ValuesLayer["values"] };
}
