import { isDeepStrictEqual } from "node:util";
import { parseQuantity } from "../../../api/quantity.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";

/** What scheduling reads of a cluster. */

export type Allocatable = "cpu" | "memory";

export function nameOf(cluster: ManagedCluster): string {
  return cluster.metadata.name;
}

/** By code unit, so that every hub agrees whatever its locale. */
export function compareNames(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

export function allocatable(cluster: ManagedCluster, resource: Allocatable): number | undefined {
  return parseQuantity(cluster.status?.allocatable?.[resource]);
}

/** True for the changes that no placement can see, such as conditions, versions and annotations. */
export function hasSameSchedulingFields(before: ManagedCluster, after: ManagedCluster): boolean {
  const visible = ({ metadata, spec, status }: ManagedCluster): unknown[] => [
    metadata.labels,
    metadata.deletionTimestamp,
    spec?.taints,
    status?.clusterClaims,
    status?.allocatable,
  ];
  return isDeepStrictEqual(visible(before), visible(after));
}
