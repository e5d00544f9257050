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
  const loaded = context.transform.apply(await loadPaced(await inputs.read(unit), unit.path, pacer()));
  const result = await patchBuild(inNamespace(loaded, context.settings.targetNamespace), inputs, context);
  const file = inputs.decrypted.get(unit.path);
  if (!file || result.errors.length > 0) return result;
  return { ...result, manifests: markDecrypted(result.manifests, [file]) };
}
