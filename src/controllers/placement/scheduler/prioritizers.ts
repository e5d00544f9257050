import type { PlacementSpec } from "../../../api/placement/placement.ts";
import type { AddOnPlacementScore } from "../../../api/placement/placement-score.ts";
import { misconfigured } from "../../../api/placement/predicates.ts";
import type { ManagedCluster } from "../../../api/registration/managed-cluster.ts";
import { type Allocatable, allocatable, compareNames, nameOf } from "./candidate.ts";

export type Criterion =
  | { readonly type: "Steady" }
  | { readonly type: "Balance" }
  | { readonly type: "Allocatable"; readonly resource: Allocatable }
  | { readonly type: "AddOn"; readonly resourceName: string; readonly scoreName: string };

export type Prioritizer = Criterion & { readonly weight: number };

/** What scores depend on beside the clusters themselves. */
export interface ScoringContext {
  readonly now: number;
  /** The clusters that this placement chose last time. */
  readonly chosen: ReadonlySet<string>;
  /** How many other placements chose each cluster. */
  usage(): ReadonlyMap<string, number>;
  findScores(cluster: string, resourceName: string): AddOnPlacementScore | undefined;
}

const builtIn = new Map<string, Criterion>([
  ["Steady", { type: "Steady" }],
  ["Balance", { type: "Balance" }],
  ["ResourceAllocatableCPU", { type: "Allocatable", resource: "cpu" }],
  ["ResourceAllocatableMemory", { type: "Allocatable", resource: "memory" }],
]);

/** A later weight for the same prioritizer replaces an earlier one, and 0 switches it off. */
export function compilePrioritizers(policy: PlacementSpec["prioritizerPolicy"] = {}): Prioritizer[] {
  const mode = policy.mode || "Additive";
  if (mode !== "Additive" && mode !== "Exact")
    throw misconfigured("spec.prioritizerPolicy.mode", `"${mode}" must be Additive or Exact`);

  const prioritizers = new Map<string, Prioritizer>();
  const weigh = (criterion: Criterion, weight: number): unknown =>
    prioritizers.set(JSON.stringify(criterion), { ...criterion, weight });
  if (mode === "Additive") for (const type of ["Steady", "Balance"] as const) weigh({ type }, 1);

  for (const [index, { scoreCoordinate, weight = 1 }] of (policy.configurations ?? []).entries()) {
    const field = `spec.prioritizerPolicy.configurations[${index}].scoreCoordinate`;
    const { type, addOn, builtIn: name = "" } = scoreCoordinate;
    if (type === "AddOn") {
      if (!addOn) throw misconfigured(`${field}.addOn`, "the type AddOn needs a resourceName and a scoreName");
      weigh({ type, resourceName: addOn.resourceName, scoreName: addOn.scoreName }, weight);
    } else {
      const criterion = builtIn.get(name);
      if (!criterion)
        throw misconfigured(`${field}.builtIn`, `"${name}" must be one of ${[...builtIn.keys()].join(", ")}`);
      weigh(criterion, weight);
    }
  }
  return [...prioritizers.values()].filter(({ weight }) => weight !== 0);
}

/** Best first, ties by name. The order holds until `validUntil`, when an add-on's score expires. */
export function rank(
  clusters: readonly ManagedCluster[],
  prioritizers: readonly Prioritizer[],
  context: ScoringContext,
): { ranked: ManagedCluster[]; validUntil: number } {
  let validUntil = Infinity;
  const expiresAt = (time: number): void => {
    validUntil = Math.min(validUntil, time);
  };
  const scorers = prioritizers.map((prioritizer) => {
    const score = scorerFor(prioritizer, clusters, context, expiresAt);
    return (cluster: ManagedCluster) => prioritizer.weight * score(cluster);
  });
  const ranked = clusters
    .map((cluster) => ({ cluster, total: scorers.reduce((sum, score) => sum + score(cluster), 0) }))
    .sort((a, b) => b.total - a.total || compareNames(nameOf(a.cluster), nameOf(b.cluster)))
    .map(({ cluster }) => cluster);
  return { ranked, validUntil };
}

export function expiryOf(scores: AddOnPlacementScore | undefined): number {
  return Date.parse(scores?.status?.validUntil ?? "") || Infinity;
}

/** Every score lies between -100 and 100. */
function scorerFor(
  criterion: Criterion,
  clusters: readonly ManagedCluster[],
  { now, chosen, usage, findScores }: ScoringContext,
  expiresAt: (time: number) => void,
): (cluster: ManagedCluster) => number {
  switch (criterion.type) {
    case "Steady":
      return (cluster) => (chosen.has(nameOf(cluster)) ? 100 : 0);
    case "Balance": {
      const counts = usage();
      const [, most] = range(counts.values());
      return (cluster) => 2 * Math.trunc(100 * (0.5 - (counts.get(nameOf(cluster)) ?? 0) / Math.max(most, 1)));
    }
    case "Allocatable": {
      const [least, most] = range(clusters.flatMap((cluster) => allocatable(cluster, criterion.resource) ?? []));
      return (cluster) => {
        const amount = allocatable(cluster, criterion.resource);
        if (amount === undefined) return 0;
        return most === least ? 100 : Math.trunc(((amount - least) / (most - least) - 0.5) * 200);
      };
    }
    case "AddOn":
      return (cluster) => {
        const scores = findScores(nameOf(cluster), criterion.resourceName);
        if (expiryOf(scores) <= now) return 0;
        expiresAt(expiryOf(scores));
        return scores?.status?.scores?.find(({ name }) => name === criterion.scoreName)?.value ?? 0;
      };
  }
}

function range(values: Iterable<number>): [least: number, most: number] {
  let [least, most] = [Infinity, -Infinity];
  for (const value of values) [least, most] = [Math.min(least, value), Math.max(most, value)];
  return [least, most];
}
