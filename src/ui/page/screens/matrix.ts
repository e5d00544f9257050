import {
  type ClusterGroupView,
  type ClusterView,
  type DashboardFleet,
  inNaturalOrder,
  isTrouble,
  type SubscriptionView,
  type Tone,
} from "../../model.ts";
import { matcherFor, type SearchTexts, wordsOf } from "../filter.ts";

/** A row or a column of the grid. */
export type GridLine =
  | { readonly name: string; readonly cluster: ClusterView; readonly position: number }
  | {
      readonly name: string;
      readonly subscription: SubscriptionView;
      readonly clusterGroups: ReadonlyMap<number, ClusterGroupView>;
    };

export interface Matrix {
  readonly rows: readonly GridLine[];
  readonly columns: readonly GridLine[];
  readonly areClustersRows: boolean;
}

export function clusterGroupAt(a: GridLine, b: GridLine): ClusterGroupView | undefined {
  if ("cluster" in a) return "cluster" in b ? undefined : b.clusterGroups.get(a.position);
  return "cluster" in b ? a.clusterGroups.get(b.position) : undefined;
}

export function subjectOf(line: GridLine): ClusterView | SubscriptionView {
  return "cluster" in line ? line.cluster : line.subscription;
}

const weights: Record<Tone, number> = { bad: 1e12, warn: 1e8, unknown: 1e4, busy: 1, idle: 0, good: 0 };

/**
 * The longer side runs down the page, the worst first. A word of the filter narrows the side on which it matches
 * anything, so that "shop eu-" narrows both.
 */
export function matrixOf(fleet: DashboardFleet, filter: string, isTroubleOnly: boolean): Matrix {
  let clusters: GridLine[] = fleet.clusters.map((cluster, position) => ({ name: cluster.name, cluster, position }));
  let subscriptions: GridLine[] = fleet.subscriptions.map((subscription) => ({
    name: subscription.key,
    subscription,
    clusterGroups: new Map(
      subscription.clusterGroups.flatMap((each) => each.clusters.map((position) => [position, each])),
    ),
  }));
  const areClustersRows = clusters.length > Math.max(subscriptions.length, 6);

  const textsOf = (line: GridLine): SearchTexts => [line.name, "cluster" in line ? line.cluster.set : undefined];
  const all = [...clusters, ...subscriptions];
  for (const word of wordsOf(filter)) {
    const has = matcherFor(word, all, textsOf);
    const [someClusters, someSubscriptions] = [clusters.filter(has), subscriptions.filter(has)];
    if (someSubscriptions.length > 0) subscriptions = someSubscriptions;
    if (someClusters.length > 0 || someSubscriptions.length === 0) clusters = someClusters;
  }

  if (isTroubleOnly)
    [clusters, subscriptions] = [inTrouble(clusters, subscriptions), inTrouble(subscriptions, clusters)];

  const arrange = (lines: readonly GridLine[], across: readonly GridLine[]): GridLine[] =>
    lines
      .map((line) => {
        // A failed cell says more than a cluster that is away, of which there may be hundreds.
        const own = Math.min(weights[subjectOf(line).tone], weights.warn);
        const weight = across.reduce((sum, other) => sum + weights[clusterGroupAt(line, other)?.tone ?? "good"], own);
        // Only the order of magnitude counts, or rows would change places at every update.
        const rank = Object.values(weights).findIndex((least) => weight >= least);
        return { line, rank, isHub: "cluster" in line && line.cluster.isHub === true };
      })
      .sort((a, b) => Number(b.isHub) - Number(a.isHub) || a.rank - b.rank || inNaturalOrder(a.line.name, b.line.name))
      .map(({ line }) => line);
  const [ofClusters, ofSubscriptions] = [arrange(clusters, subscriptions), arrange(subscriptions, clusters)];
  return areClustersRows
    ? { rows: ofClusters, columns: ofSubscriptions, areClustersRows }
    : { rows: ofSubscriptions, columns: ofClusters, areClustersRows };
}

/**
 * The lines that are in trouble or have a cell that is. Trouble that shows in no cell, such as a file that cannot be
 * parsed, also keeps the lines that it touches, so that there is something to draw.
 */
function inTrouble(lines: readonly GridLine[], across: readonly GridLine[]): GridLine[] {
  const hasTroubledCell = (line: GridLine, others: readonly GridLine[]): boolean =>
    others.some((other) => isTrouble(clusterGroupAt(line, other)));
  const unshown = across.filter((other) => isTrouble(subjectOf(other)) && !hasTroubledCell(other, lines));
  return lines.filter(
    (line) =>
      isTrouble(subjectOf(line)) ||
      hasTroubledCell(line, across) ||
      unshown.some((other) => clusterGroupAt(line, other)),
  );
}
