import type { ClusterSelector, PlacementSpec } from "../../../api/placement/placement.ts";
import { compileSelector } from "../../../api/selector.ts";
import { type ClusterTest, claimsOf, misconfigured } from "./candidate.ts";

export function compileClusterSelector({ labelSelector, claimSelector }: ClusterSelector, field: string): ClusterTest {
  const hasLabels = compileSelector(labelSelector ?? {}, `${field}.labelSelector`);
  const hasClaims = claimSelector && compileSelector(claimSelector, `${field}.claimSelector`);
  return (cluster) => hasLabels(cluster.metadata.labels) && (!hasClaims || hasClaims(claimsOf(cluster)));
}

/** A cluster must match one predicate, if there are any. */
export function compilePredicates(predicates: PlacementSpec["predicates"] = []): ClusterTest {
  const tests = predicates.map(({ requiredClusterSelector: selector = {} }, index) => {
    const field = `spec.predicates[${index}].requiredClusterSelector`;
    if (selector.celSelector?.celExpressions?.length)
      throw misconfigured(`${field}.celSelector`, "CEL is not supported; use labelSelector or claimSelector");
    return compileClusterSelector(selector, field);
  });
  return (cluster) => tests.length === 0 || tests.some((matches) => matches(cluster));
}
