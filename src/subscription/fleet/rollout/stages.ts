import { annotations } from "../../../api/keys.ts";
import { Problem } from "../../../api/problem.ts";
import type { Stage } from "../../../rollout/next-step.ts";
import type { ClusterSelection } from "../placement/selection.ts";
import { amountOf, type RolloutSettings } from "./settings.ts";

export const canaryStage = "canary";

/** Each cluster is in one stage: the canaries, then the decision groups or everything else. */
export function stagesOf({ selected, kept, groups }: ClusterSelection, settings: RolloutSettings): Stage[] | Problem {
  const all = [...selected, ...kept];
  const unassigned = new Set(all.map(({ metadata }) => metadata.name));
  const stages: Stage[] = [];
  const add = (name: string, candidates: Iterable<string>, tolerates = true): void => {
    const clusters = [...candidates].filter((cluster) => unassigned.delete(cluster));
    const toleratedFailures = tolerates ? amountOf(settings.maxFailures, clusters.length) : 0;
    const isTaken = stages.some((stage) => stage.name === name);
    if (clusters.length > 0)
      stages.push({ name: isTaken ? `${name}-${stages.length + 1}` : name, clusters, toleratedFailures });
  };

  const { isCanary } = settings;
  if (isCanary) {
    add(
      canaryStage,
      all.filter(({ metadata }) => isCanary(metadata.labels)).map(({ metadata }) => metadata.name),
      false,
    );
    if (stages.length === 0 && all.length > 0) {
      const message = `${annotations.rolloutCanary} matches none of the chosen clusters; label one, or correct the selector`;
      return new Problem("NoCanary", message);
    }
  }
  for (const { name, clusters } of settings.byGroups ? groups : []) add(name, clusters);
  add(stages.length > 0 ? "rest" : "all", unassigned);
  return stages;
}

export function stagesByCluster(stages: readonly Stage[]): Map<string, string> {
  return new Map(stages.flatMap(({ name, clusters }) => clusters.map((cluster) => [cluster, name])));
}
