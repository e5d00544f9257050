import { posix } from "node:path";
import { RE2JS } from "re2js";
import { valueAt } from "../../../api/field-path.ts";
import { digestOf } from "../../../api/json.ts";
import { annotations, listIn } from "../../../api/keys.ts";
import { isRecord, type KubeObject, splitApiVersion } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { decodeText } from "../../../manifest/decode.ts";
import { type Documents, parseDocuments } from "../../../manifest/documents.ts";
import { inMebibytes, limits } from "../../../manifest/limits.ts";
import { describeOrigin, SyntaxProblem } from "../../../manifest/manifest.ts";
import { childPath, type FileTree, resolvePath } from "../../../manifest/tree.ts";
import { isEncrypted } from "../sops/marker.ts";
import { aroundReferences, type ClusterFiller } from "./cluster-references.ts";

/** Reads the annotation `patches`: entries as in a kustomization's field of that name, or just the names of files. */

export interface StatedPatch {
  /** Where it is stated, for messages. */
  readonly source: string;
  /** A strategic merge patch, or a list of JSON patch operations. */
  readonly body: unknown;
  readonly target: Record<string, string>;
  readonly options: unknown;
  /** It has no target of its own, and so must find the one object that it names. */
  readonly isRequired: boolean;
  /** Selectors are left to kustomize, so this may be true of more objects than get patched. */
  mayMatch(object: KubeObject): boolean;
}

export interface Patches {
  readonly list: readonly StatedPatch[];
  /** The files that hold patches, which are no manifests even if they lie among them. */
  readonly files: ReadonlySet<string>;
  /** Whether other values of a cluster would make this one of those files. */
  isForOthers(path: string): boolean;
  readonly digest: string;
}

const maxPatches = 200;
const identityFields = ["group", "version", "kind", "name", "namespace"] as const;
const targetFields: readonly string[] = [...identityFields, "labelSelector", "annotationSelector"];

const fault = (source: string, message: string): Problem => new Problem("RenderFailed", `${source}: ${message}`);

/** Files are relative to `folder`. Throws a Problem that names the entry or the file. */
export async function readPatches(
  stated: string,
  folder: string,
  tree: FileTree,
  filler: ClusterFiller,
): Promise<Patches> {
  const entries = /^[-[#]/.test(stated) ? documentsIn(stated, annotations.patches)[0]?.value : listIn(stated);
  if (!Array.isArray(entries)) throw fault(annotations.patches, "this must be a YAML list, or names of files");
  const list: StatedPatch[] = [];
  const files = new Set<string>();
  const patterns: RE2JS[] = [];
  for (const [index, item] of entries.entries()) {
    const field = `${annotations.patches}[${index}]`;
    const entry: unknown = typeof item === "string" ? { path: item } : item;
    const { path, patch, target, options, ...others } = isRecord(entry) ? entry : ({} as Record<string, unknown>);
    const [unknown] = Object.keys(others);
    if (unknown) throw fault(field, `"${unknown}" is no field of a patch; use patch or path, target and options`);
    if (typeof (path ?? patch) !== "string" || (path && patch))
      throw fault(field, "give either patch, as text, or path, the name of a file");

    const file = typeof path === "string" && (await readFile(filler.name(path, field), folder, tree, field));
    if (typeof path === "string") patterns.push(...patternOfFiles(path, folder));
    if (file === undefined) continue;
    if (file) files.add(file.path);
    for (const { value, line } of documentsIn(file ? file.bytes : String(patch), file ? file.path : `${field}.patch`))
      list.push(patchOf(file ? describeOrigin({ file: file.path, line }) : field, value, target, options));
    if (list.length > maxPatches) throw fault(field, `there are more than ${maxPatches} patches; use a kustomization`);
  }
  return { list, files, isForOthers: (path) => patterns.some((each) => each.matches(path)), digest: digestOf(list) };
}

/** Matches the files that a name with references may stand for. There is none if it would match any manifest. */
function patternOfFiles(name: string, folder: string): RE2JS[] {
  const parts = aroundReferences(name.replace(/\?$/, ""));
  if (parts.length === 1 || /^[./]*(ya?ml|json)?$/.test(parts.join(""))) return [];
  const inSource = posix.join(".", folder, parts.join("\0")).split("\0");
  return [RE2JS.compile(inSource.map((part) => RE2JS.quote(part)).join("[^/]+"))];
}

/** Undefined for an optional file that is missing. */
async function readFile(
  name: string,
  folder: string,
  tree: FileTree,
  field: string,
): Promise<{ path: string; bytes: Uint8Array } | undefined> {
  const path = childPath(folder, name.replace(/\?$/, ""));
  const found = name.startsWith("/") ? { failure: "outside" } : await resolvePath(tree, path);
  if ("failure" in found && found.failure === "missing" && name.endsWith("?")) return undefined;
  if ("failure" in found || found.entry.type !== "file")
    throw fault(field, `"${path}" is no file of the source; add it, or end its name with ? to make it optional`);
  const bytes = await tree.read(found.entry, limits.fileBytes);
  if (!bytes) throw fault(found.path, `the file is larger than ${inMebibytes(limits.fileBytes)}; split it`);
  if (isEncrypted(bytes))
    throw fault(found.path, "these patches are not decrypted; use the patches of a kustomization");
  return { path: found.path, bytes };
}

function documentsIn(content: string | Uint8Array, file: string): Documents["values"] {
  try {
    return parseDocuments(typeof content === "string" ? content : decodeText(content)).values;
  } catch (error) {
    throw error instanceof SyntaxProblem ? fault(describeOrigin({ file, line: error.line }), error.message) : error;
  }
}

function patchOf(source: string, body: unknown, stated: unknown, options: unknown): StatedPatch {
  if (!isRecord(body) && !Array.isArray(body))
    throw fault(source, "a patch must be part of an object, or a list of JSON patch operations");
  const target = stated ? checkedTarget(stated, source) : targetNamedBy(body, source);
  const patterns = identityFields.flatMap((field) => {
    try {
      return target[field] ? [{ field, pattern: RE2JS.compile(target[field]) }] : [];
    } catch {
      throw fault(source, `target.${field} is no regular expression; correct it`);
    }
  });
  const mayMatch = ({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): boolean => {
    const identity = { ...splitApiVersion(apiVersion), kind, name, namespace: namespace || "default" };
    return patterns.every(({ field, pattern }) => pattern.matches(identity[field]));
  };
  return { source, body, target, options, isRequired: !stated, mayMatch };
}

/** Kustomize would ignore a mistyped field, and so patch every object. */
function checkedTarget(target: unknown, source: string): Record<string, string> {
  const isValid = ([key, value]: [string, unknown]): boolean => targetFields.includes(key) && typeof value === "string";
  if (isRecord(target) && Object.entries(target).every(isValid)) return target as Record<string, string>;
  throw fault(source, `target may have only these fields, each as text: ${targetFields.join(", ")}`);
}

/** Objects are patched a few at a time, so each patch needs a target: kustomize fails on one that finds no object. */
function targetNamedBy(body: unknown, source: string): Record<string, string> {
  const [apiVersion, kind, name, namespace] = ["apiVersion", "kind", "metadata.name", "metadata.namespace"].map(
    (path) => valueAt(body, path.split(".")),
  );
  if (typeof apiVersion !== "string" || !kind || !name)
    throw fault(source, "a patch without a target needs apiVersion, kind and metadata.name; add those, or a target");
  const identity = Object.entries({ ...splitApiVersion(apiVersion), kind, name, namespace });
  return Object.fromEntries(identity.flatMap(([key, value]) => (value ? [[key, RE2JS.quote(String(value))]] : [])));
}
