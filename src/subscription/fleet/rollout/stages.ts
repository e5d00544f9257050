import { annotations } from "../../../api/keys.ts";
import { Problem } from "../../../api/problem.ts";
import { firstFew } from "../../../api/text.ts";
import type { Stage } from "../../../rollout/next-step.ts";
import type { ClusterSelection } from "../placement/selection.ts";
import { amountOf, type RolloutSettings } from "./settings.ts";

const canaryStage = "canary";

export interface RolloutStage extends Stage {
  readonly needsApproval?: boolean;
}

/** Each cluster is in one stage: the canaries, then the decision groups or everything else. */
export function stagesOf(selection: ClusterSelection, settings: RolloutSettings): RolloutStage[] | Problem {
  const { selected, kept, groups, isComplete } = selection;
  const all = [...selected, ...kept];
  const unassigned = new Set(all.map(({ metadata }) => metadata.name));
  const stages: RolloutStage[] = [];
  const unmatched = new Set(settings.needApproval);
  // The approval of a stage that has no clusters at present passes to the next.
  let needsApproval = false;
  const add = (name: string, candidates: Iterable<string>, tolerates = true): void => {
    const clusters = [...candidates].filter((cluster) => unassigned.delete(cluster));
    const toleratedFailures = tolerates ? amountOf(settings.maxFailures, clusters.length) : 0;
    const isTaken = stages.some((stage) => stage.name === name);
    const unique = isTaken ? `${name}-${stages.length + 1}` : name;
    if (unmatched.delete(unique)) needsApproval = true;
    if (clusters.length === 0) return;
    stages.push({ name: unique, clusters, toleratedFailures, ...(needsApproval && { needsApproval }) });
    needsApproval = false;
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
  if (unmatched.size === 0 || all.length === 0 || (settings.byGroups && !isComplete)) return stages;
  const names = stages.map(({ name }) => name);
  const fact = `${annotations.rolloutApproval} names "${[...unmatched][0]}", which is no stage of this rollout`;
  return new Problem("UnknownStage", `${fact}; its stages are ${firstFew(names, 10, ", ")}`);
}

export function stagesByCluster(stages: readonly Stage[]): Map<string, string> {
  return new Map(stages.flatMap(({ name, clusters }) => clusters.map((cluster) => [cluster, name])));
}
