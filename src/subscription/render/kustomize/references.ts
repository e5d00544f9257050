import { isRecord } from "../../../api/object.ts";

/** Where a kustomization, or the configuration of a built-in generator or transformer, names other files. */

export type Use =
  /** A file of objects, or a folder with a kustomization. */
  | "resource"
  | "file"
  /** A file whose content may be secret, as `path` or `key=path`. */
  | "keyedData"
  | "data"
  /** A file, or the patch itself. */
  | "patch"
  /** The configuration of a generator or transformer: inline, a file or a folder. */
  | "plugin";

/** Keys are in lower case. A list has the shape of its items. */
export type Shape = Use | { readonly [key: string]: Shape };

const generator: Shape = { files: "keyedData", envs: "data", env: "data" };
const withPath: Shape = { path: "file" };

export const kustomizationShape: Record<string, Shape> = {
  resources: "resource",
  bases: "resource",
  components: "resource",
  crds: "file",
  configurations: "file",
  openapi: withPath,
  patches: withPath,
  patchesjson6902: withPath,
  patchesstrategicmerge: "patch",
  replacements: withPath,
  configmapgenerator: generator,
  secretgenerator: generator,
  generators: "plugin",
  transformers: "plugin",
  validators: "plugin",
};

/** A field in neither list is refused, since a newer kustomize might read a file or a URL from it. */
export const fieldsWithoutFiles = new Set(
  [
    "apiVersion kind metadata namePrefix nameSuffix namespace commonLabels labels commonAnnotations",
    "images imageTags replicas vars sortOptions generatorOptions buildMetadata",
  ].flatMap((line) => line.toLowerCase().split(" ")),
);

export const pluginShapes = new Map<string, Shape>([
  ["ConfigMapGenerator", generator],
  ["SecretGenerator", generator],
  ["PatchTransformer", withPath],
  ["PatchJson6902Transformer", withPath],
  ["PatchStrategicMergeTransformer", { paths: "patch" }],
  ["ReplacementTransformer", { replacements: withPath }],
  ["ValueAddTransformer", { targetfilepath: "file" }],
  ...["Annotations", "Hash", "ImageTag", "Label", "Namespace", "Prefix", "Suffix", "PrefixSuffix", "ReplicaCount"].map(
    (name): [string, Shape] => [`${name}Transformer`, {}],
  ),
  ["IAMPolicyGenerator", {}],
]);

/** Go matches keys in any case, and takes "ſ" for "s". */
export function foldKey(key: string): string {
  return key.toUpperCase().toLowerCase();
}

export function isRemote(reference: string): boolean {
  return /^([a-z][\w+.-]*:\/\/|git::|[a-z][\w-]*@[^/]+:|git@|github\.com[/:])/i.test(reference);
}

/** Kustomize reads any address that it cannot fetch as a local path, in which ".." would climb out of the build. */
export function isFetchable(reference: string): boolean {
  const address = reference.replace(/^git::/i, "").replace(/^github\.com[/:]/i, "https://github.com/");
  const segments = address.replace(/%2e/gi, ".").split(/[/:?#]|%2f/i);
  return /^https?:\/\/[^/\s\\][^\s\\]*$/i.test(address) && URL.canParse(address) && !segments.includes("..");
}

/** A copy of `value` in which `change` has replaced each reference. In a list, one may become several. */
export async function mapReferences(
  value: unknown,
  shape: Shape,
  field: string,
  change: (reference: string, use: Use, field: string) => Promise<string | string[]>,
): Promise<unknown> {
  if (typeof value === "string") return typeof shape === "string" && value ? change(value, shape, field) : value;
  if (Array.isArray(value)) {
    const items: unknown[] = [];
    for (const [index, item] of value.entries())
      items.push(await mapReferences(item, shape, `${field}[${index}]`, change));
    return items.flat();
  }
  if (!isRecord(value) || typeof shape === "string") return value;
  const fields: [string, unknown][] = [];
  for (const [key, child] of Object.entries(value)) {
    // Kustomize writes a configuration out as YAML and reads it again, which could make this key a merge.
    if (key === "<<") continue;
    const childShape = Object.hasOwn(shape, foldKey(key)) && shape[foldKey(key)];
    fields.push([
      key,
      childShape ? await mapReferences(child, childShape, field ? `${field}.${key}` : key, change) : child,
    ]);
  }
  return Object.fromEntries(fields);
}
