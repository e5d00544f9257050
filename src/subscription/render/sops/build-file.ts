import { pacer } from "../../../kube/concurrency.ts";
import { loadPaced } from "../../../manifest/load.ts";
import type { BuildContext, Inputs } from "../builder/inputs.ts";
import { patchBuild } from "../kustomize/patch.ts";
import { inNamespace } from "../settings/render-settings.ts";
import type { Transformed } from "../transform.ts";
import type { Unit } from "../walk.ts";
import { markDecrypted } from "./decrypted-values.ts";

/** A file of manifests that may be encrypted is a build, since it depends on the keys as well. */
export async function buildFile(unit: Unit, inputs: Inputs, context: BuildContext): Promise<Transformed> {
  await inputs.find(unit.path);
  const bytes = await inputs.read(unit);
  const file = inputs.decrypted.get(unit.path);
  // sops turns an empty document, as after a final `---`, into an empty map, which would look like damage.
  const content = file?.encrypted.format === "yaml" ? Buffer.from(bytes.toString().replace(/^\{\}$/gm, "")) : bytes;
  const loaded = context.transform.apply(await loadPaced(content, unit.path, pacer()));
  const result = await patchBuild(inNamespace(loaded, context.settings.targetNamespace), inputs, context);
  if (!file || result.errors.length > 0) return result;
  return { ...result, manifests: markDecrypted(result.manifests, [file]) };
}
