import type { ClusterValues } from "../../../api/delivery.ts";
import { toJson } from "../../../api/json.ts";
import { isRecord } from "../../../api/object.ts";
import { Problem } from "../../../api/problem.ts";
import { claimsOf, type ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { generatedValuesOf, textAt } from "../../../apply/rules/generated-values.ts";
import { faultOf } from "../../../manifest/load.ts";
import { describeOrigin, type Manifest } from "../../../manifest/manifest.ts";
import { fillText, opening, valueOfVariable } from "../../render/settings/cluster-references.ts";

/** Fills `${cluster.…}` into text that is already parsed, so a value can never become structure. Any other `${…}` stays. */

export function hasReferences({ object }: Manifest): boolean {
  return toJson(object).includes(opening);
}

/** The labels and claims that a manifest refers to, as `labels.KEY` and `claims.NAME`. */
export function variablesIn({ object }: Manifest): string[] {
  return Array.from(toJson(object).matchAll(/\$\{cluster\.((?:labels|claims)\.[\w./-]+)/g), ([, name = ""]) => name);
}

/** A cluster's name, and those of its labels and claims that `variables` name. */
export function valuesOf(cluster: ManagedCluster, variables: ReadonlySet<string>): ClusterValues {
  const pick = (source: string, values: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(values).filter(([key]) => variables.has(`${source}.${key}`)));
  const { name, labels } = cluster.metadata;
  return { name, labels: pick("labels", labels), claims: pick("claims", claimsOf(cluster)) };
}

/** Without values, the manifests stay as they are. */
export function withValues(manifests: readonly Manifest[], values: ClusterValues | undefined): readonly Manifest[] {
  return values ? manifests.map((each) => (hasReferences(each) ? substitute(each, values) : each)) : manifests;
}

/** Throws a Problem that names the file when a reference is malformed, or the cluster has no value for it. */
export function substitute(manifest: Manifest, cluster: ClusterValues): Manifest {
  const { object, origin } = manifest;
  const fail = (message: string): Problem => new Problem("SubstitutionFailed", `${describeOrigin(origin)}: ${message}`);
  if (generatedValuesOf(object).some(({ path, spans }) => spans && textAt(object, path)?.includes(opening)))
    throw fail("one text holds both a generated value and a reference to the cluster; put them in separate fields");

  const fill = (value: unknown): unknown => {
    if (typeof value === "string") return fillText(value, (variable) => valueOfVariable(cluster, variable), fail);
    if (Array.isArray(value)) return value.map(fill);
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item)]));
  };
  const filled = fill(object) as Manifest["object"];
  const fault = faultOf(filled) ?? (filled.metadata.name ? undefined : "metadata.name is empty");
  if (fault) throw fail(`with this cluster's values, ${fault}`);
  return { object: filled, origin };
}
