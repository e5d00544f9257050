import { groupBy } from "../../api/collections.ts";
import { clusterLabels } from "../../api/registration/keys.ts";
import { clusterCondition, type ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { compileSelector } from "../../api/selector.ts";
import type { ClusterChoice } from "../../api/upgrade/managed-clusters-upgrade.ts";

export interface Chosen {
  /** Named clusters as they are listed, or a selector's matches by name. */
  readonly names: readonly string[];
  /** Listed names that no cluster has. */
  readonly missing: readonly string[];
}

export type ClusterChooser = (fleet: readonly ManagedCluster[]) => Chosen;

export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Undefined if the choice names no way of choosing. Throws a Problem for a malformed selector. */
export function compileChooser(
  { clusters = [], clusterSelector }: ClusterChoice,
  field: string,
): ClusterChooser | undefined {
  if (clusters.length > 0)
    return (fleet) =>
      chooseNamed(
        clusters.map(({ name }) => name),
        fleet,
      );
  if (!clusterSelector) return undefined;
  const matches = compileSelector(clusterSelector, `${field}.clusterSelector`);
  return (fleet) => ({ names: namesOf(fleet.filter(({ metadata }) => matches(metadata.labels))), missing: [] });
}

function chooseNamed(listed: readonly string[], fleet: readonly ManagedCluster[]): Chosen {
  const labelled = groupBy(fleet, ({ metadata }) => metadata.labels?.[clusterLabels.name]);
  const named = groupBy(fleet, ({ metadata }) => metadata.name);
  // A cluster's own name comes first, so that another's label cannot put that one in its place.
  const find = (name: string): string[] => namesOf(named.get(name) ?? labelled.get(name) ?? []);
  return { names: [...new Set(listed.flatMap(find))], missing: listed.filter((name) => find(name).length === 0) };
}

function namesOf(clusters: readonly ManagedCluster[]): string[] {
  return clusters.map(({ metadata }) => metadata.name).sort(byName);
}

export function isLeaving({ metadata }: ManagedCluster): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** Not accepted, or reported as not available. */
export function isUnreachable(cluster: ManagedCluster): boolean {
  return (
    cluster.spec?.hubAcceptsClient === false || (clusterCondition(cluster, "available")?.status ?? "True") !== "True"
  );
}
