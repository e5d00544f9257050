import { isRecord, type KubeObject } from "../api/object.ts";
import { argoHookTypesOf, nameForGenerated } from "./argo-cd.ts";
import { decodeText } from "./decode.ts";
import { type Documents, finish, parseInSteps, type Steps } from "./documents.ts";
import { isLfsPointer, lfsPointerFault } from "./lfs.ts";
import { inMebibytes, limits } from "./limits.ts";
import { type Loaded, type Manifest, nothingLoaded, type Remark, SyntaxProblem, unreadable } from "./manifest.ts";

export const notAnObject = "skipped: not a Kubernetes object";
const remarksPerFile = 100;

export function isManifestFile(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name);
}

/** A lower bound of `Loaded.size`, found without parsing. */
export function leastSizeOf(bytes: Uint8Array): number {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes("apiVersion") ? bytes.length : 0;
}

export function tooLarge(file: string): Loaded {
  const limit = inMebibytes(limits.fileBytes);
  return unreadable({ file }, `the file is larger than ${limit}; split it, or list it in .kubernetesignore`);
}

/**
 * The one way that bytes become objects. Bad content is reported in the result, never thrown. `canIgnore` is false for
 * bytes from outside a Channel, for which .kubernetesignore is no remedy.
 */
export function loadManifests(bytes: Uint8Array, file: string, { canIgnore = true } = {}): Loaded {
  return finish(loadInSteps(bytes, file, canIgnore));
}

/** The same for a controller: `pace` is awaited between documents, so that a large file cannot delay a lease renewal. */
export async function loadPaced(
  bytes: Uint8Array,
  file: string,
  pace: () => Promise<void> | undefined,
): Promise<Loaded> {
  const steps = loadInSteps(bytes, file);
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    await pace();
  }
}

function* loadInSteps(bytes: Uint8Array, file: string, canIgnore = true): Steps<Loaded> {
  if (bytes.length > limits.fileBytes) return tooLarge(file);
  try {
    const text = decodeText(bytes);
    if (!/apiVersion|kind/i.test(text)) {
      if (isLfsPointer(bytes))
        return unreadable({ file }, lfsPointerFault + (canIgnore ? ", or list it in .kubernetesignore" : ""));
      // Not parsed, so that other tools' templates and JSON with comments need not be valid YAML.
      const isBlank = !/^(?!---|\.\.\.)[ \t]*[^\s#]/m.test(text);
      return isBlank ? nothingLoaded : { ...nothingLoaded, skipped: [{ origin: { file }, message: notAnObject }] };
    }
    const documents = yield* parseInSteps(text);
    return { ...collect(documents, file, canIgnore), size: bytes.length + documents.aliasBytes };
  } catch (error) {
    if (error instanceof SyntaxProblem) return unreadable({ file, line: error.line }, error.message);
    throw error;
  }
}

function collect(documents: Documents, file: string, canIgnore: boolean): Omit<Loaded, "size"> {
  const manifests: Manifest[] = [];
  const errors: Remark[] = [];
  const skipped: Remark[] = [];

  const take = (value: Record<string, unknown>, line: number): void => {
    const origin = { file, line };
    const fault = faultOf(value, canIgnore);
    if (fault) {
      errors.push({ origin, message: fault });
    } else if (Array.isArray(value.items)) {
      // Items of a typed list, such as a PodList, need not repeat their type.
      const itemType = { apiVersion: value.apiVersion, kind: String(value.kind).replace(/List$/, "") };
      for (const item of value.items) {
        if (!isRecord(item)) errors.push({ origin, message: "every item of a list must be an object" });
        else take(item.kind || item.apiVersion ? item : { ...itemType, ...item }, documents.lineOf(item) ?? line);
      }
    } else if (value.kind !== "List" && value.items !== null) {
      const metadata = (value.metadata ?? {}) as Partial<KubeObject["metadata"]> & { generateName?: unknown };
      const name = metadata.name || (metadata.generateName ? nameForGenerated(value, metadata.generateName) : "");
      manifests.push({ object: { ...value, metadata: { ...metadata, name } } as KubeObject, origin });
    }
  };

  for (const { value, line } of documents.values) {
    if (isRecord(value) && ("apiVersion" in value || "kind" in value)) take(value, line);
    else skipped.push({ origin: { file, line }, message: notAnObject });
  }
  const warnings = documents.warnings.map(({ line, ...remark }) => ({ origin: { file, line }, ...remark }));
  const capped = (remarks: Remark[]): Remark[] => remarks.slice(0, remarksPerFile);
  return { manifests, errors: capped(errors), skipped: capped(skipped), warnings: capped(warnings) };
}

/** Why a value is no usable object. Undefined if it is one. */
export function faultOf(value: Record<string, unknown>, canIgnore = false): string | undefined {
  for (const field of ["apiVersion", "kind"]) {
    if (typeof value[field] !== "string" || !value[field]) {
      const orIgnore = canIgnore ? ", or list the file in .kubernetesignore if it is no manifest" : "";
      return `${field} is missing or not text; add it${orIgnore}`;
    }
  }
  if (!/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/i.test(value.apiVersion as string)) {
    return "apiVersion must look like v1 or apps/v1";
  }
  if (!/^[a-z][a-z0-9-]*$/i.test(value.kind as string)) return "kind must be one word, such as ConfigMap";
  if (value.kind === "List" && value.items !== null && !Array.isArray(value.items)) {
    return "a List needs items, each starting with a dash";
  }

  const metadata = value.metadata ?? {};
  if (!isRecord(metadata)) return "metadata must be a map";
  for (const field of ["name", "namespace"]) {
    if (typeof (metadata[field] ?? "") !== "string") return `metadata.${field} must be text; quote it`;
  }
  if (!metadata.name && metadata.generateName && argoHookTypesOf({ metadata }).length === 0)
    return "metadata.generateName cannot be synced; set metadata.name";
  for (const field of ["labels", "annotations"]) {
    const entries = metadata[field] ?? {};
    if (!isRecord(entries)) return `metadata.${field} must be a map of keys to text`;
    const nested = Object.keys(entries).find((key) => typeof entries[key] !== "string");
    if (nested) return `metadata.${field}.${nested} must be text; quote it`;
  }
  return undefined;
}
