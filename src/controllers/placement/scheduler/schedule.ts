import type { ConditionUpdate } from "../../../api/conditions.ts";
import { digestOf } from "../../../api/json.ts";
import { compileMembership, type SetSelector } from "../../../api/placement/membership.ts";
import { type PlacementSpec, placementConditions, type Toleration } from "../../../api/placement/placement.ts";
import { type ClusterTest, compilePredicates, misconfigured } from "../../../api/placement/predicates.ts";
import type { Reason } from "../../../api/reasons.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { allocatable, nameOf } from "./candidate.ts";
import { CelSelectors, type FindScores } from "./cel-selector.ts";
import { compileGrouping, type Grouping, type ScheduledGroup } from "./groups.ts";
import { compilePrioritizers, type Prioritizer, rank, type ScoringContext } from "./prioritizers.ts";
import { checkTolerations, toleratedUntil } from "./tolerations.ts";

/** A validated placement, with the sets bound to its namespace. */
export interface CompiledPlacement {
  readonly hasBindings: boolean;
  readonly namedSets: readonly string[];
  readonly eligibleSets: readonly string[];
  readonly isCandidate: ClusterTest;
  /** With CEL it may throw a Problem, and it remembers its answers, so it serves for one schedule. */
  readonly matches: ClusterTest;
  readonly cel: Pick<CelSelectors, "isUsed" | "readsScores">;
  readonly tolerations: readonly Toleration[];
  readonly wanted: number | undefined;
  /** Empty when every cluster that fits is wanted, as scores then change nothing. */
  readonly prioritizers: readonly Prioritizer[];
  readonly grouping: Grouping;
}

export interface ScheduleResult {
  readonly groups: readonly ScheduledGroup[];
  readonly satisfied: ConditionUpdate;
  /** When a toleration or a score runs out. Infinity if none does. */
  readonly validUntil: number;
}

/** Throws a Problem that names the field when the placement is malformed. */
export function compilePlacement(
  spec: PlacementSpec,
  bound: ReadonlyMap<string, SetSelector>,
  findScores: FindScores = () => undefined,
): CompiledPlacement {
  const { numberOfClusters: wanted, tolerations = [], clusterSets: namedSets = [] } = spec;
  if (wanted !== undefined && wanted < 0) throw misconfigured("spec.numberOfClusters", "it must not be negative");
  checkTolerations(tolerations);
  const prioritizers = compilePrioritizers(spec.prioritizerPolicy);
  const eligible = [...bound].filter(([name]) => namedSets.length === 0 || namedSets.includes(name));
  const memberships = eligible.map(([name, selector]) => compileMembership(name, selector));
  const cel = new CelSelectors(findScores);
  return {
    hasBindings: bound.size > 0,
    namedSets,
    eligibleSets: eligible.map(([name]) => name),
    isCandidate: ({ metadata }) => !metadata.deletionTimestamp && memberships.some((holds) => holds(metadata.labels)),
    matches: compilePredicates(spec.predicates, cel.compile),
    cel,
    tolerations,
    wanted,
    prioritizers: wanted === undefined ? [] : prioritizers,
    grouping: compileGrouping(spec.decisionStrategy),
  };
}

/** The fields that are set and have no effect. OCM's scheduler ignores them too, so they are not errors. */
export function ignoredFields({
  spreadPolicy,
  sortBy = "ClusterName",
  scoreRateLimit = "1m",
}: PlacementSpec): string[] {
  return [
    ...(spreadPolicy?.spreadConstraints?.length ? ["spec.spreadPolicy"] : []),
    ...(sortBy === "ClusterName" ? [] : ["spec.sortBy"]),
    ...(scoreRateLimit === "1m" ? [] : ["spec.scoreRateLimit"]),
  ];
}

export function schedule(
  plan: CompiledPlacement,
  clusters: readonly ManagedCluster[],
  context: ScoringContext,
): ScheduleResult {
  const { now, chosen } = context;
  const candidates = clusters.filter(plan.isCandidate);
  let validUntil = Infinity;
  let selected = candidates.filter(plan.matches).filter((cluster) => {
    const until = toleratedUntil(cluster.spec?.taints ?? [], plan.tolerations, chosen.has(nameOf(cluster)), now);
    if (until > now) validUntil = Math.min(validUntil, until);
    return until > now;
  });
  const satisfied = satisfiedCondition(plan, candidates.length, selected.length);
  if (plan.wanted !== undefined && plan.wanted < selected.length) {
    const ranking = rank(selected, plan.prioritizers, context);
    selected = ranking.ranked.slice(0, plan.wanted);
    validUntil = Math.min(validUntil, ranking.validUntil);
  }
  return { groups: plan.grouping.split(selected), satisfied, validUntil };
}

/** Whether a plan is sure to select a cluster that is new to it, whatever the other clusters are. */
export function isSureToSelect(plan: CompiledPlacement, cluster: ManagedCluster, now: number): boolean {
  if (plan.wanted !== undefined || plan.cel.isUsed || !plan.isCandidate(cluster) || !plan.matches(cluster))
    return false;
  return toleratedUntil(cluster.spec?.taints ?? [], plan.tolerations, false, now) > now;
}

/** All that a plan sees of a cluster. A change that leaves this alone cannot change the schedule. */
export function schedulingInputsOf(plan: CompiledPlacement, cluster: ManagedCluster | undefined): string {
  if (!cluster || !plan.isCandidate(cluster)) return "outside";
  // An expression may read any field.
  if (plan.cel.isUsed) return digestOf(cluster);
  if (!plan.matches(cluster)) return "unmatched";
  const amounts = plan.prioritizers.map((by) => by.type === "Allocatable" && allocatable(cluster, by.resource));
  const taints = cluster.spec?.taints?.filter(({ effect }) => effect !== "PreferNoSelect") ?? [];
  return JSON.stringify([taints, plan.grouping.groupIndexOf(cluster), amounts]);
}

export function unsatisfied(reason: Reason, message: string): ConditionUpdate {
  return { type: placementConditions.satisfied, status: "False", reason, message };
}

function satisfiedCondition(plan: CompiledPlacement, candidates: number, feasible: number): ConditionUpdate {
  const { hasBindings, namedSets, eligibleSets, wanted = feasible } = plan;
  if (!hasBindings)
    return unsatisfied(
      "NoManagedClusterSetBindings",
      "No valid ManagedClusterSetBindings found in placement namespace",
    );
  if (eligibleSets.length === 0)
    return unsatisfied("NoIntersection", `None of ManagedClusterSets [${namedSets}] is bound to placement namespace`);
  if (candidates === 0)
    return unsatisfied(
      "AllManagedClusterSetsEmpty",
      `All ManagedClusterSets [${eligibleSets}] have no member ManagedCluster`,
    );
  if (feasible === 0)
    return unsatisfied("NoManagedClusterMatched", "No ManagedCluster matches any of the cluster predicate");
  if (feasible < wanted)
    return unsatisfied("NotAllDecisionsScheduled", `${wanted - feasible} cluster decisions unscheduled`);
  const type = placementConditions.satisfied;
  return { type, status: "True", reason: "AllDecisionsScheduled", message: "All cluster decisions scheduled" };
}
