import { posix } from "node:path";
import { parseFieldPath, valueAt } from "../../../api/field-path.ts";
import { toJson } from "../../../api/json.ts";
import { annotations, labels } from "../../../api/keys.ts";
import { isRecord, type KubeObject, typeMeta } from "../../../api/object.ts";
import { subscriptions } from "../../../api/subscription.ts";
import { inMebibytes, limits } from "../../../manifest/limits.ts";
import { type Loaded, type Manifest, nothingLoaded, type Remark } from "../../../manifest/manifest.ts";
import { childPath, type FileTree, type ResolvedEntry, resolvePath } from "../../../manifest/tree.ts";
import { BuildError } from "../builder/error.ts";
import { parseMap } from "../builder/inputs.ts";
import type { RenderSpec } from "../render-spec.ts";
import { isEncrypted } from "../sops/marker.ts";
import { linkFaults } from "../walk.ts";
import { findMatches } from "./matches.ts";
import { setSettingsIn } from "./parent.ts";

const opening = "${match.";
const reference = /(\$?)\$\{match\.([^{}\n]{0,1024})(\}?)/g;
const inside = /^(path|name|folder|folderName|values\.[\w./\\-]+)(?::-(.*))?$/;
const valuesBytes = 1024 * 1024;

/** The Subscriptions of a set at one revision. */
export async function expandSet(spec: RenderSpec, tree: FileTree): Promise<Loaded> {
  const { paths, valuesFile, template, inherited } = setSettingsIn(spec);
  const { name: setName = "", namespace, spec: parent } = spec.subscription ?? {};
  const readsValues = toJson(template).includes(`${opening}values.`);
  const manifests: Manifest[] = [];
  const errors: Remark[] = [];
  let size = 0;
  for (const match of await findMatches(tree, paths)) {
    try {
      const variables = variablesOf(match, readsValues ? await valuesOf(match, valuesFile, tree) : {});
      const filled = fill(template, variables, match.path) as typeof template;
      const name = filled.metadata?.name ?? variables.name;
      checkName(name, setName, match.path);
      const object: KubeObject = {
        ...typeMeta(subscriptions),
        metadata: {
          name,
          namespace,
          // Without a label of its own, each would pass the set's name on to its objects.
          labels: { [labels.app]: name, ...filled.metadata?.labels },
          annotations: { [annotations.gitPath]: match.path, ...inherited, ...filled.metadata?.annotations },
        },
        spec: { channel: parent?.channel, ...filled.spec },
      };
      size += toJson(object).length;
      if (size > limits.totalBytes) throw new BuildError(match.path, "the Subscriptions are too large; divide the set");
      manifests.push({ object, origin: { file: match.path } });
    } catch (error) {
      if (!(error instanceof BuildError)) throw error;
      errors.push({ origin: error.origin, message: error.message });
    }
  }
  const isIdle = manifests.length + errors.length === 0;
  const warnings = isIdle ? [{ origin: { file: "spec.paths" }, message: "nothing matches; correct the globs" }] : [];
  return { ...nothingLoaded, manifests, errors, warnings, size };
}

interface Variables {
  readonly path: string;
  readonly name: string;
  readonly folder: string;
  readonly folderName: string;
  readonly values: Record<string, unknown>;
}

function variablesOf({ path, entry }: ResolvedEntry, values: Record<string, unknown>): Variables {
  // The path goes into lists and other settings, where a comma or a reference would mean something.
  if (!/^[\w./@+-]+$/.test(path))
    throw new BuildError(
      path,
      "a match may hold only letters, digits and . _ @ + -; rename it, or leave it out with !",
    );
  const { dir, name, base } = posix.parse(path);
  const folder = entry.type === "file" ? dir : path;
  return { path, name: entry.type === "file" ? name : base, folder, folderName: posix.basename(folder), values };
}

/** A matching file holds its own values. A folder need not have any. */
async function valuesOf(
  match: ResolvedEntry,
  valuesFile: string | undefined,
  tree: FileTree,
): Promise<Record<string, unknown>> {
  if (match.entry.type !== "file" && !valuesFile) return {};
  const path = match.entry.type === "file" ? match.path : childPath(match.path, valuesFile ?? "");
  const found = await resolvePath(tree, path);
  if ("failure" in found && found.failure === "missing") return {};
  if ("failure" in found) throw new BuildError(path, `${linkFaults[found.failure]}; correct it`);
  const bytes = found.entry.type === "file" && (await tree.read(found.entry, valuesBytes));
  if (!bytes) throw new BuildError(path, `this must be a file of at most ${inMebibytes(valuesBytes)}`);
  if (isEncrypted(bytes))
    throw new BuildError(path, "a set's values are not decrypted; keep them apart from the secret ones");
  return parseMap(bytes, path);
}

/** Texts are filled in after parsing, so a match never adds a field. */
function fill(value: unknown, variables: Variables, path: string): unknown {
  if (Array.isArray(value))
    return value.map((item) => fill(item, variables, path)).filter((item) => item !== undefined);
  if (isRecord(value)) {
    const fields = Object.entries(value).map(([key, item]) => [key, fill(item, variables, path)]);
    return Object.fromEntries(fields.filter(([, item]) => item !== undefined));
  }
  if (typeof value !== "string" || !value.includes(opening)) return value;
  let isOptional = false;
  const text = value.replace(reference, (whole, doubled: string, content: string, closing: string) => {
    if (doubled) return whole.slice(1);
    const [, variable, fallback] = inside.exec(content) ?? [];
    if (!variable || !closing)
      throw new BuildError(
        "spec.template",
        `${opening}…} must go on with path, name, folder, folderName or values.KEY`,
      );
    isOptional ||= fallback === "";
    const found = valueAt(variables, parseFieldPath(variable)) ?? fallback;
    if (found !== undefined) return typeof found === "string" ? found : toJson(found);
    throw new BuildError(path, `it has no ${variable}; set it, or give a default: ${opening}${variable}:-VALUE}`);
  });
  // Only an empty default leaves a field out, since a selector that lost a label would choose more clusters.
  return text === "" && isOptional ? undefined : text;
}

function checkName(name: string, setName: string, path: string): void {
  const remedy = "rename it, or set the template's metadata.name";
  if (name === setName) throw new BuildError(path, `its Subscription would have the set's own name; ${remedy}`);
  if (!/^[a-z\d]([a-z\d.-]{0,61}[a-z\d])?$/.test(name))
    throw new BuildError(path, `"${name}" is not a name of up to 63 lower-case letters, digits and dashes; ${remedy}`);
}
