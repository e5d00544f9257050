import { annotations } from "../../../api/keys.ts";
import { Problem } from "../../../api/problem.ts";
import type { Stage } from "../../../rollout/next-step.ts";
import type { Selection } from "../placement/selection.ts";
import { amountOf, type RolloutSettings } from "./settings.ts";

export const canaryStage = "canary";

/** Each cluster is in one stage: the canaries, then the decision groups or everything else. */
export function stagesOf({ selected, kept, groups }: Selection, settings: RolloutSettings): Stage[] | Problem {
  const members = [...selected, ...kept];
  const unplaced = new Set(members.map(({ metadata }) => metadata.name));
  const stages: Stage[] = [];
  const add = (name: string, candidates: Iterable<string>, tolerates = true): void => {
    const clusters = [...candidates].filter((cluster) => unplaced.delete(cluster));
    const toleratedFailures = tolerates ? amountOf(settings.maxFailures, clusters.length) : 0;
    const isTaken = stages.some((stage) => stage.name === name);
    if (clusters.length > 0)
      stages.push({ name: isTaken ? `${name}-${stages.length + 1}` : name, clusters, toleratedFailures });
  };

  const { isCanary } = settings;
  if (isCanary) {
    add(
      canaryStage,
      members.filter(({ metadata }) => isCanary(metadata.labels)).map(({ metadata }) => metadata.name),
      false,
    );
    if (stages.length === 0 && members.length > 0) {
      const message = `${annotations.rolloutCanary} matches none of the chosen clusters; label one, or correct the selector`;
      return new Problem("NoCanary", message);
    }
  }
  for (const { name, clusters } of settings.byGroups ? groups : []) add(name, clusters);
  add(stages.length > 0 ? "rest" : "all", unplaced);
  return stages;
}
