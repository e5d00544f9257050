import { nothingLoaded, unreadable } from "../../../manifest/manifest.ts";
import { buildChart } from "../helm/build.ts";
import { buildKustomization } from "../kustomize/build.ts";
import { ClusterNeeded } from "../settings/cluster-references.ts";
import { buildFile } from "../sops/build-file.ts";
import type { Transformed } from "../transform.ts";
import type { Unit } from "../walk.ts";
import { BuildError } from "./error.ts";
import { type BuildContext, type InputRecord, Inputs } from "./inputs.ts";

const builders = { chart: buildChart, kustomization: buildKustomization };

/** Builds a kustomization, a chart or an encrypted file. A mistake in its files is part of the result; what may pass by itself throws. */
export async function build(unit: Unit, context: BuildContext): Promise<{ loaded: Transformed; inputs: InputRecord }> {
  const inputs = new Inputs(context, unit.path);
  try {
    const loaded = await (unit.type === "file"
      ? buildFile(unit, inputs, context)
      : builders[unit.type](unit.path, inputs, context));
    const warnings = [...loaded.warnings, ...inputs.gaps];
    return { loaded: { ...loaded, warnings }, inputs: inputs.record };
  } catch (error) {
    inputs.record.needsCluster = error instanceof ClusterNeeded;
    if (inputs.record.needsCluster) return { loaded: nothingLoaded, inputs: inputs.record };
    if (!(error instanceof BuildError)) throw error;
    const lacking = inputs.gaps.map(({ origin }) => origin.file).join(", ");
    const doubt = lacking && ` (built without the values of ${lacking}, which may be the cause)`;
    return { loaded: unreadable(error.origin, inputs.secrets.mask(error.message) + doubt), inputs: inputs.record };
  }
}
