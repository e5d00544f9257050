import { isDeepStrictEqual } from "node:util";
import { fullName, type KubeObject, type ObjectRef, type ResourceOf, refOf, typeMeta } from "../../api/object.ts";
import { managedClusterSetBindings, managedClusterSets } from "../../api/placement/cluster-set.ts";
import { DecisionIndex } from "../../api/placement/decision-index.ts";
import { boundSets, type SetSelector } from "../../api/placement/membership.ts";
import { isScheduledElsewhere, type Placement, placements } from "../../api/placement/placement.ts";
import {
  clustersOn,
  decidedClusters,
  decisionLabels,
  type PlacementDecision,
  placementDecisions,
} from "../../api/placement/placement-decision.ts";
import { type PlacementRule, placementRules } from "../../api/placement/placement-rule.ts";
import { addOnPlacementScores } from "../../api/placement/placement-score.ts";
import { Problem } from "../../api/problem.ts";
import { type ManagedCluster, managedClusters } from "../../api/registration/managed-cluster.ts";
import { type DecisionPage, paginateGroups } from "./decisions/pages.ts";
import { compileRule, isScheduledByUs, pick, picksOf } from "./scheduler/rule.ts";
import { compilePlacement, schedule, schedulingInputsOf } from "./scheduler/schedule.ts";
import { misconfiguredCondition, orProblem } from "./scheduling.ts";

/** All objects of a kind. One that is not served has none. */
type List = <T extends KubeObject>(resource: ResourceOf<T>) => Promise<T[]>;

interface Writes {
  readonly changed: KubeObject[];
  readonly removed: ObjectRef[];
}

/** For a plan: what the two schedulers would write once the hub's objects have gone from `before` to `after`. */
export async function predictDecisions(before: List, after: List, now: number): Promise<Writes> {
  const [was, is] = await Promise.all([read(before), read(after)]);
  const writes: Writes = { changed: [], removed: [] };
  for (const rule of await after(placementRules)) writes.changed.push(...withPicks(rule, is.clusters));

  const index = new DecisionIndex({ items: () => is.decisions }, decisionLabels.placement);
  const chosenBy = new Map(is.placements.map(({ metadata }) => [fullName(metadata), index.of(fullName(metadata))]));
  const others = is.decisions.filter((each) => index.ownersOf(each).length === 0);
  for (const placement of is.placements.filter((each) => !isScheduledElsewhere(each))) {
    const { name, namespace = "" } = placement.metadata;
    const key = fullName(placement.metadata);
    const plan = orProblem(() => compilePlacement(placement.spec, is.boundTo(namespace)));
    if (plan instanceof Problem) {
      writes.changed.push({ ...placement, status: { conditions: [misconfiguredCondition(plan)] } });
      continue;
    }
    // As in the controller, which keeps a schedule for as long as its inputs stay the same.
    const inputsIn = ({ placements: all, clusters, boundTo }: Hub): unknown[] => [
      all.find(({ metadata }) => fullName(metadata) === key)?.spec,
      boundTo(namespace),
      new Map(clusters.map((each) => [each.metadata.name, schedulingInputsOf(plan, each)])),
    ];
    if (placement.status && isDeepStrictEqual(inputsIn(was), inputsIn(is))) continue;

    const scores = plan.prioritizers.some(({ type }) => type === "AddOn") ? await after(addOnPlacementScores) : [];
    const scoresByName = new Map(scores.map((each) => [fullName(each.metadata), each]));
    const { groups, satisfied } = schedule(plan, is.clusters, {
      now,
      chosen: decidedClusters(index.of(key)),
      usage: () => usageIn([...others, ...[...chosenBy].flatMap(([other, pages]) => (other === key ? [] : pages))]),
      findScores: (cluster, resource) => scoresByName.get(fullName({ namespace: cluster, name: resource })),
    });
    const { pages, status } = paginateGroups(name, groups);
    const decisions = pages.map((page) => decisionOf(placement, page));
    chosenBy.set(key, decisions);
    writes.changed.push({ ...placement, status: { ...status, conditions: [satisfied] } }, ...decisions);
    const leftOver = index.of(key).filter(({ metadata }) => !pages.some((page) => page.name === metadata.name));
    writes.removed.push(...leftOver.map(refOf));
  }
  return writes;
}

interface Hub {
  readonly clusters: ManagedCluster[];
  readonly placements: Placement[];
  readonly decisions: PlacementDecision[];
  boundTo(namespace: string): Map<string, SetSelector>;
}

async function read(list: List): Promise<Hub> {
  const [sets, bindings] = await Promise.all([list(managedClusterSets), list(managedClusterSetBindings)]);
  return {
    clusters: await list(managedClusters),
    placements: await list(placements),
    decisions: await list(placementDecisions),
    boundTo: (namespace) =>
      boundSets(
        bindings.filter(({ metadata }) => metadata.namespace === namespace),
        (name) => sets.find(({ metadata }) => metadata.name === name),
      ),
  };
}

/** Nothing if its picks stay as they are. Its author's rights are not reviewed. */
function withPicks(rule: PlacementRule, clusters: readonly ManagedCluster[]): PlacementRule[] {
  const plan = isScheduledByUs(rule) ? orProblem(() => compileRule(rule.spec)) : undefined;
  if (!plan || plan instanceof Problem) return [];
  const picks = pick(plan, clusters, new Set(picksOf(rule)));
  if (rule.status && isDeepStrictEqual(picks, picksOf(rule))) return [];
  return [{ ...rule, status: { decisions: picks.map((name) => ({ clusterName: name, clusterNamespace: name })) } }];
}

function decisionOf({ metadata: owner }: Placement, { name, labels, clusters }: DecisionPage): PlacementDecision {
  return {
    ...typeMeta(placementDecisions),
    metadata: { name, namespace: owner.namespace, labels: { ...labels, [decisionLabels.placement]: owner.name } },
    status: { decisions: clusters.map((clusterName) => ({ clusterName, reason: "" })) },
  };
}

function usageIn(decisions: readonly PlacementDecision[]): Map<string, number> {
  const usage = new Map<string, number>();
  for (const name of decisions.flatMap(clustersOn)) usage.set(name, (usage.get(name) ?? 0) + 1);
  return usage;
}
