import { groupBy } from "../../../api/collections.ts";
import type { PlacementSpec } from "../../../api/placement/placement.ts";
import { compileClusterSelector, misconfigured } from "../../../api/placement/predicates.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { nameOf } from "./candidate.ts";

/** Its index is its place in the list. `name` is empty for clusters that no named group claimed. */
export interface ScheduledGroup {
  readonly name: string;
  readonly clusters: readonly string[];
}

export interface Grouping {
  /** The position of the first named group that claims the cluster, or one past the last. */
  groupIndexOf(cluster: ManagedCluster): number;
  /** Selecting nothing gives one empty group. */
  split(selected: readonly ManagedCluster[]): ScheduledGroup[];
}

const field = "spec.decisionStrategy.groupStrategy";

export function compileGrouping(strategy: PlacementSpec["decisionStrategy"]): Grouping {
  const { decisionGroups = [], clustersPerDecisionGroup = "100%" } = strategy?.groupStrategy ?? {};
  const sizeFor = compileSize(clustersPerDecisionGroup);
  const tests = decisionGroups.map(({ groupClusterSelector }, index) =>
    compileClusterSelector(groupClusterSelector, `${field}.decisionGroups[${index}].groupClusterSelector`),
  );
  const groupIndexOf = (cluster: ManagedCluster): number => {
    const index = tests.findIndex((claims) => claims(cluster));
    return index < 0 ? tests.length : index;
  };
  return {
    groupIndexOf,
    split(selected) {
      if (selected.length === 0) return [{ name: "", clusters: [] }];
      return [...groupBy(selected, groupIndexOf)]
        .sort(([a], [b]) => a - b)
        .flatMap(([index, members]) =>
          chunks(members.map(nameOf).sort(), sizeFor(selected.length)).map((clusters) => ({
            name: decisionGroups[index]?.groupName ?? "",
            clusters,
          })),
        );
    },
  };
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

function compileSize(size: string | number): (selected: number) => number {
  const [, digits, percent] = /^([1-9]\d{0,9})(%?)$/.exec(String(size)) ?? [];
  const amount = Number(digits);
  if (!digits || (percent && amount > 100))
    throw misconfigured(`${field}.clustersPerDecisionGroup`, `"${size}" must be a count above 0, or 1% to 100%`);
  return (selected) => (percent ? Math.ceil((selected * amount) / 100) : amount);
}
