import { groupBy } from "../../../api/collections.ts";
import { isScheduledElsewhere, type Placement } from "../../../api/placement/placement.ts";
import { decidedClusters, decisionLabels, type PlacementDecision } from "../../../api/placement/placement-decision.ts";
import type { PlacementRule } from "../../../api/placement/placement-rule.ts";
import {
  type ClusterTest,
  compileChoice,
  compileClusterSelector,
  compilePredicates,
  labelledName,
} from "../../../api/placement/predicates.ts";
import { type Decided, faultOf, isSettled } from "../../../api/placement/settled.ts";
import { clusterConditions, type ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import type { Subscription } from "../../../api/subscription.ts";
import type { Choice, DecisionGroup } from "./selection.ts";

/** What each way of placing a Subscription chooses. */

export function directChoice({ spec: { placement = {} } }: Subscription, clusters: readonly ManagedCluster[]): Choice {
  const matches = compileChoice(placement, "spec.placement");
  const found = clusters.filter(matches);
  const labelled = new Set(found.map(labelledName));
  const taken = new Set(clusters.map(({ metadata }) => metadata.name));
  const named = new Set(placement.clusters?.map(({ name }) => name));
  const missing = [...named].filter((name) => !labelled.has(name) && !taken.has(name));
  return {
    chosen: new Set([...found.map(({ metadata }) => metadata.name), ...missing]),
    isExplicit: named.size > 0,
    isComplete: true,
    // A name is also missing, or not, by whether a cluster has it as its own.
    matches: (cluster) => matches(cluster) || named.has(cluster.metadata.name),
  };
}

export function ruleChoice(
  key: string,
  rule: PlacementRule | undefined,
  decisions: readonly PlacementDecision[],
): Choice {
  if (!rule || rule.metadata.deletionTimestamp) {
    const fault = `PlacementRule ${key} does not exist`;
    return { chosen: decidedClusters(decisions), isExplicit: true, isComplete: false, fault };
  }
  const { spec, status } = rule;
  const asksOnlyAvailability = (spec.clusterConditions ?? []).every(
    ({ type, status: wanted }) => type === clusterConditions.available && wanted === "True",
  );
  // The scheduler also leaves out clusters that the rule's author may not see.
  const isOpen = !rule.metadata.annotations?.["open-cluster-management.io/user-identity"] && !spec.schedulerName;
  return {
    chosen: new Set(status?.decisions?.flatMap(({ clusterName }) => clusterName ?? [])),
    isExplicit: true,
    isComplete: status !== undefined,
    scheduling: {
      fits: compileChoice(spec, `PlacementRule ${key}: spec`),
      takesAll: spec.clusterReplicas === undefined && asksOnlyAvailability && isOpen,
    },
  };
}

/** `isInSets` tests the sets that the placement draws from. */
export function placementChoice(decided: Decided, isInSets: ClusterTest): Choice {
  const { placement, decisions } = decided;
  const fault = faultOf(decided);
  return {
    chosen: decidedClusters(decisions),
    isExplicit: true,
    isComplete: !fault && isSettled(decided),
    fault,
    scheduling: placement && !fault ? schedulingOf(placement, isInSets) : undefined,
    groupsWith: (absent) => groupsOf(fault ? undefined : placement, decisions, absent),
  };
}

function schedulingOf(placement: Placement, isInSets: ClusterTest): Choice["scheduling"] {
  const { predicates = [], numberOfClusters } = placement.spec;
  // CEL is left to the scheduler. It can only narrow what the selectors allow.
  const usesCel = predicates.some(({ requiredClusterSelector: each }) => each?.celSelector?.celExpressions?.length);
  const matches = compilePredicates(predicates, () => () => true);
  return {
    fits: (cluster) => isInSets(cluster) && matches(cluster),
    takesAll: numberOfClusters === undefined && !usesCel && !isScheduledElsewhere(placement),
  };
}

/** A canary that drops out of the decisions must still hold up the stages after its own. */
function groupsOf(
  placement: Placement | undefined,
  decisions: readonly PlacementDecision[],
  absent: readonly ManagedCluster[],
): DecisionGroup[] {
  const declared = placement?.spec.decisionStrategy?.groupStrategy?.decisionGroups ?? [];
  const byIndex = groupBy(decisions, ({ metadata }) => Number(metadata.labels?.[decisionLabels.groupIndex]) || 0);
  const groups = [...byIndex]
    .sort(([a], [b]) => a - b)
    .map(([, pages]) => ({
      name: pages[0]?.metadata.labels?.[decisionLabels.groupName] ?? "",
      clusters: [...decidedClusters(pages)].sort(),
    }));
  for (const cluster of absent) {
    const own = declared.find(({ groupClusterSelector }) =>
      compileClusterSelector(groupClusterSelector ?? {}, "")(cluster),
    );
    const name = own?.groupName ?? "";
    const group = groups.findLast((each) => each.name === name);
    if (group) group.clusters.push(cluster.metadata.name);
    else groups.push({ name, clusters: [cluster.metadata.name] });
  }
  const rankOf = ({ name }: DecisionGroup): number =>
    declared.findIndex(({ groupName }) => groupName === name) + 1 || 1e9;
  const seen = new Map<string, number>();
  return groups
    .sort((a, b) => rankOf(a) - rankOf(b))
    .map(({ name, clusters }) => {
      const count = (seen.get(name) ?? 0) + 1;
      seen.set(name, count);
      return { name: name && count === 1 ? name : `${name || "group"}-${count}`, clusters };
    });
}
