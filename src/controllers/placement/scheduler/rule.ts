import { findCondition } from "../../../api/conditions.ts";
import type { PlacementRule } from "../../../api/placement/placement-rule.ts";
import { type ClusterTest, compileChoice, misconfigured } from "../../../api/placement/predicates.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { allocatable, compareNames, nameOf } from "./candidate.ts";

/** A validated PlacementRule. */
export interface CompiledRule {
  readonly fits: ClusterTest;
  readonly wanted: number | undefined;
  /** By the resource hint, lower first. Absent without a hint. */
  readonly rankOf: ((cluster: ManagedCluster) => number) | undefined;
}

/** Throws a Problem that names the field when the rule is malformed. */
export function compileRule(spec: PlacementRule["spec"]): CompiledRule {
  const { clusterConditions = [], clusterReplicas: wanted, resourceHint } = spec;
  if (wanted !== undefined && wanted < 0) throw misconfigured("spec.clusterReplicas", "it must not be negative");
  const isNamed = compileChoice(spec, "spec");
  const isInCondition = (cluster: ManagedCluster): boolean =>
    clusterConditions.every(({ type = "", status }) => {
      const reported = findCondition(cluster.status?.conditions, type);
      return !reported || reported.status === status;
    });
  return {
    fits: (cluster) => !cluster.metadata.deletionTimestamp && isNamed(cluster) && isInCondition(cluster),
    wanted,
    rankOf: compileHint(resourceHint ?? {}),
  };
}

function compileHint({ type, order }: { type?: string; order?: string }): CompiledRule["rankOf"] {
  if (order && order !== "asc" && order !== "desc")
    throw misconfigured("spec.resourceHint.order", `"${order}" must be asc or desc`);
  if (!type) return undefined;
  if (type !== "cpu" && type !== "memory")
    throw misconfigured("spec.resourceHint.type", `"${type}" must be cpu or memory`);
  return (cluster) => (order === "asc" ? 1 : -1) * (allocatable(cluster, type) ?? 0);
}

/** In the hint's order, or else by name. Earlier picks win ties, so without a hint they always stay. */
export function pick(plan: CompiledRule, clusters: readonly ManagedCluster[], chosen: ReadonlySet<string>): string[] {
  return clusters
    .filter(plan.fits)
    .map((cluster) => ({
      name: nameOf(cluster),
      rank: plan.rankOf?.(cluster) ?? 0,
      isNew: !chosen.has(nameOf(cluster)),
    }))
    .sort((a, b) => a.rank - b.rank || Number(a.isNew) - Number(b.isNew) || compareNames(a.name, b.name))
    .slice(0, plan.wanted)
    .sort((a, b) => a.rank - b.rank || compareNames(a.name, b.name))
    .map(({ name }) => name);
}

/** The cluster's rank, or undefined if it does not match. A change that leaves this alone cannot change the picks. */
export function rankInRule(plan: CompiledRule, cluster: ManagedCluster | undefined): number | undefined {
  return cluster && plan.fits(cluster) ? (plan.rankOf?.(cluster) ?? 0) : undefined;
}

export function isScheduledByUs({ spec }: PlacementRule): boolean {
  return ["", "default", "mcm"].includes(spec.schedulerName ?? "");
}

export function picksOf({ status }: PlacementRule): string[] {
  return [...new Set(status?.decisions?.flatMap(({ clusterName }) => clusterName || []))];
}
