import { toYamlSafeJson } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { type KubeObject, refKey, refOf } from "../../../api/object.ts";
import type { Loaded, Manifest } from "../../../manifest/manifest.ts";
import { leavesOf, SecretText } from "../../../manifest/secret-text.ts";
import { BuildError } from "../builder/error.ts";
import type { BuildContext, Inputs } from "../builder/inputs.ts";
import { loadKustomizeOutput, runProgram } from "../builder/program.ts";
import { redactError } from "../builder/redact.ts";
import { inWorkspace } from "../builder/workspace.ts";
import type { StatedPatch } from "../settings/patches.ts";

/** Carried through kustomize, to find each object's origin again whatever a patch renames. */
const indexField = "fleetsyncIndex";

export interface Patched {
  /** Each manifest that a patch may concern, with what became of it: itself patched, or nothing if it was deleted. */
  readonly results: ReadonlyMap<Manifest, readonly Manifest[]>;
  /** The indexes of the patches that found an object. */
  readonly used: readonly number[];
}

/** For the output of one build. */
export async function patchBuild<T extends Loaded>(loaded: T, inputs: Inputs, context: BuildContext): Promise<T> {
  const { patches } = context.settings;
  if (!patches || loaded.errors.length > 0) return loaded;
  const { results, used } = await patchManifests(loaded.manifests, patches.list, context.signal);
  for (const index of used) inputs.record.usedPatches.add(index);
  return { ...loaded, manifests: loaded.manifests.flatMap((each) => results.get(each) ?? each) };
}

/** Only the objects that a patch may concern go through kustomize. Throws a BuildError if it refuses. */
export async function patchManifests(
  manifests: readonly Manifest[],
  patches: readonly StatedPatch[],
  signal: AbortSignal | undefined,
): Promise<Patched> {
  const chosen = manifests.filter(({ object }) => patches.some(({ mayMatch }) => mayMatch(object)));
  const objects = chosen.map(({ object }) => object);
  const results = new Map(chosen.map((each): [Manifest, Manifest[]] => [each, []]));
  const patched = chosen.length > 0 ? await kustomize(objects, patches, signal) : [];
  for (const { [indexField]: index, ...fields } of patched) {
    const object = fields as KubeObject;
    // A patch that replaces the whole object drops the index.
    const before = chosen[Number(index)] ?? chosen.find((each) => refKey(refOf(each.object)) === refKey(refOf(object)));
    if (!before) throw new BuildError(annotations.patches, "a patch both replaces and renames an object; do only one");
    results.get(before)?.push({ object, origin: before.origin });
  }
  const seen = [...objects, ...patched];
  return { results, used: patches.flatMap(({ mayMatch }, index) => (seen.some(mayMatch) ? [index] : [])) };
}

async function kustomize(
  objects: readonly KubeObject[],
  patches: readonly StatedPatch[],
  signal: AbortSignal | undefined,
): Promise<KubeObject[]> {
  const file = annotations.patches;
  const kustomization = {
    resources: ["objects.yaml"],
    patches: patches.map(({ body, target, options }) => ({ patch: toYamlSafeJson(body), target, options })),
  };
  const documents = objects.map((object, index) => `---\n${toYamlSafeJson({ ...object, [indexField]: index })}\n`);
  const files = new Map([
    ["kustomization.yaml", Buffer.from(toYamlSafeJson(kustomization))],
    ["objects.yaml", Buffer.from(documents.join(""))],
  ]);
  const exit = await inWorkspace(files, (workspace) =>
    runProgram({ program: "kustomize", args: ["build", "."], workspace, file, signal }),
  );
  if ("stderr" in exit) {
    // Any field but an object's identity may hold a value from a Secret.
    const values = objects.flatMap(({ apiVersion: _, kind: _kind, metadata, ...content }) =>
      leavesOf([content, metadata.labels, metadata.annotations]),
    );
    const names = new Set(objects.map(({ metadata }) => metadata.name));
    const secrets = new SecretText();
    secrets.add(values.filter((value) => !names.has(value)));
    throw new BuildError(file, `kustomize failed: ${redactError(exit.stderr, secrets)}`);
  }
  const { manifests, errors } = await loadKustomizeOutput(exit.output, file);
  if (errors[0]) throw new BuildError(file, errors[0].message);
  return manifests.map(({ object }) => object);
}
