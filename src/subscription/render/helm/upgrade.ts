import { withValueAt } from "../../../api/field-path.ts";
import { digestOf, toJson } from "../../../api/json.ts";
import { annotations } from "../../../api/keys.ts";
import { idOf } from "../../../apply/hooks/release.ts";
import { generatedValuesOf, withoutGenerated } from "../../../apply/rules/generated-values.ts";
import { type Manifest, unreadable } from "../../../manifest/manifest.ts";
import { BuildError } from "../builder/error.ts";
import type { Transformed } from "../transform.ts";

/** Many charts refuse an upgrade in which `lookup` finds no password. Such a chart is always rendered as for an install. */
export async function withUpgrade(install: Transformed, build: () => Promise<Transformed>): Promise<Transformed> {
  const upgrade = await build().catch((error: unknown) => {
    if (error instanceof BuildError) return unreadable(error.origin, error.message);
    throw error;
  });
  const [error] = upgrade.errors;
  if (!error) return { ...install, manifests: join(install.manifests, upgrade.manifests) };
  const message = "it cannot be rendered as an upgrade without a cluster to look up, so .Release.IsUpgrade stays false";
  return { ...install, warnings: [...install.warnings, { origin: { file: error.origin.file }, message }] };
}

/**
 * Joins a chart's renderings for an install and for an upgrade. What differs is there twice, and each cluster is given
 * the one that is right for it.
 */
function join(install: readonly Manifest[], upgrade: readonly Manifest[]): Manifest[] {
  const forUpgrade = new Map(upgrade.map((manifest) => [idOf(manifest), manifest]));
  const joined = install.map((manifest) => {
    const other = forUpgrade.get(idOf(manifest));
    if (!(other && isSame(manifest, other)) && !losesGeneratedValues(manifest, other)) return only("install", manifest);
    forUpgrade.delete(idOf(manifest));
    return manifest;
  });
  const marked = [...forUpgrade.values()].map(({ object, origin }) => ({
    object: withValueAt(object, ["metadata", "annotations", annotations.forUpgrade], "true"),
    origin,
  }));
  return [...joined, ...marked.map((manifest) => only("upgrade", manifest))];
}

function isSame(a: Manifest, b: Manifest): boolean {
  return digestOf(withoutGenerated(a.object)) === digestOf(withoutGenerated(b.object));
}

/** For an upgrade such a chart counts on `lookup`, which finds nothing here, and would empty or drop a password. */
function losesGeneratedValues(install: Manifest, upgrade: Manifest | undefined): boolean {
  if (install.origin.chart?.hook) return false;
  const kept = upgrade ? generatedValuesOf(upgrade.object).map(({ path }) => toJson(path)) : [];
  return generatedValuesOf(install.object).some(({ path }) => !kept.includes(toJson(path)));
}

function only(event: "install" | "upgrade", { object, origin }: Manifest): Manifest {
  return { object, origin: { ...origin, chart: origin.chart && { ...origin.chart, only: event } } };
}
