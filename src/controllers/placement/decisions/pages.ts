import type { Placement } from "../../../api/placement/placement.ts";
import { decisionLabels } from "../../../api/placement/placement-decision.ts";
import { chunks, type ScheduledGroup } from "../scheduler/groups.ts";

/** What one PlacementDecision is to hold. */
export interface DecisionPage {
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly clusters: readonly string[];
}

export interface PagedGroups {
  readonly pages: readonly DecisionPage[];
  readonly status: Pick<NonNullable<Placement["status"]>, "numberOfSelectedClusters" | "decisionGroups">;
}

const clustersPerPage = 100;

/** No clusters make one empty page, which tells "none" from "not yet scheduled". */
export function paginate(owner: string, clusters: readonly string[], labels = {}, first = 1): DecisionPage[] {
  const parts = clusters.length > 0 ? chunks(clusters, clustersPerPage) : [[]];
  return parts.map((part, index) => ({ name: `${owner}-decision-${first + index}`, labels, clusters: part }));
}

export function paginateGroups(owner: string, groups: readonly ScheduledGroup[]): PagedGroups {
  const pages: DecisionPage[] = [];
  const decisionGroups = groups.map(({ name, clusters }, index) => {
    const labels = { [decisionLabels.groupIndex]: String(index), [decisionLabels.groupName]: name };
    const own = paginate(owner, clusters, labels, pages.length + 1);
    pages.push(...own);
    const decisions = own.map((page) => page.name);
    return { decisionGroupIndex: index, decisionGroupName: name, decisions, clusterCount: clusters.length };
  });
  return { pages, status: { numberOfSelectedClusters: clustersIn(pages).size, decisionGroups } };
}

export function clustersIn(pages: ReadonlyArray<{ readonly clusters: readonly string[] }>): Set<string> {
  return new Set(pages.flatMap(({ clusters }) => clusters));
}
