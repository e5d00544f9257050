import { Problem } from "../problem.ts";
import { clusterLabels } from "../registration/keys.ts";
import { claimsOf, type ManagedCluster } from "../registration/managed-cluster.ts";
import type { LabelSelector } from "../schema.ts";
import { compileSelector } from "../selector.ts";
import type { ClusterSelector, PlacementSpec } from "./placement.ts";

export type ClusterTest = (cluster: ManagedCluster) => boolean;

export function misconfigured(field: string, message: string): Problem {
  return new Problem("Misconfigured", `${field}: ${message}`);
}

/** OCM's older kinds name a cluster by its label `name`. */
export function labelledName({ metadata }: ManagedCluster): string {
  return metadata.labels?.[clusterLabels.name] ?? metadata.name;
}

/** A list of names beats a selector, and an absent selector matches all. `field` is the map that holds the two. */
export function compileChoice(
  { clusters = [], clusterSelector = {} }: { clusters?: { name: string }[]; clusterSelector?: LabelSelector },
  field: string,
): ClusterTest {
  const names = new Set(clusters.map(({ name }) => name));
  if (names.size > 0) return (cluster) => names.has(labelledName(cluster));
  const hasLabels = compileSelector(clusterSelector, `${field}.clusterSelector`);
  return ({ metadata }) => hasLabels(metadata.labels);
}

export function compileClusterSelector({ labelSelector, claimSelector }: ClusterSelector, field: string): ClusterTest {
  const hasLabels = compileSelector(labelSelector ?? {}, `${field}.labelSelector`);
  const hasClaims = claimSelector && compileSelector(claimSelector, `${field}.claimSelector`);
  return (cluster) => hasLabels(cluster.metadata.labels) && (!hasClaims || hasClaims(claimsOf(cluster)));
}

/** A cluster must match one predicate, if there are any. */
export function compilePredicates(
  predicates: PlacementSpec["predicates"],
  compileCel: (expressions: readonly string[], field: string) => ClusterTest,
): ClusterTest {
  const tests = (predicates ?? []).map(({ requiredClusterSelector: selector = {} }, index): ClusterTest => {
    const field = `spec.predicates[${index}].requiredClusterSelector`;
    const expressions = selector.celSelector?.celExpressions ?? [];
    const isSelected = compileClusterSelector(selector, field);
    const satisfies =
      expressions.length > 0 ? compileCel(expressions, `${field}.celSelector.celExpressions`) : () => true;
    return (cluster) => isSelected(cluster) && satisfies(cluster);
  });
  return (cluster) => tests.length === 0 || tests.some((matches) => matches(cluster));
}
