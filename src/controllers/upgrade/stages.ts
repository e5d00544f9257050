import { type Decided, faultOf } from "../../api/placement/settled.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { Stage } from "../../rollout/next-step.ts";
import { placementChoice } from "../../subscription/fleet/placement/choices.ts";
import { amountOf } from "../../subscription/fleet/rollout/settings.ts";
import type { UpgradeSettings } from "./settings.ts";
import { failedPhase, type UpgradeTarget } from "./target.ts";

export const canaryStage = "canary";
const mainStage = "main";

/** What the upgrade's Placement has decided. */
export interface PlacedClusters {
  readonly clusters: ReadonlySet<string>;
  readonly refusal: string | undefined;
  /** Why no cluster may start for the moment. */
  readonly hold: string | undefined;
  /** `absent` clusters have dropped out of the decisions, and are put back into their groups. */
  groupsWith(absent: readonly ManagedCluster[]): readonly { name: string; clusters: readonly string[] }[];
}

export function placedBy(decided: Decided): PlacedClusters {
  const { chosen, isComplete, groupsWith = () => [] } = placementChoice(decided, () => true);
  const [first] = decided.placement?.spec.decisionStrategy?.groupStrategy?.decisionGroups ?? [];
  // A scheduler drops unreachable clusters, and the run must not go ahead without its canaries for that.
  const lacksFirst =
    first && !groupsWith([]).some(({ name, clusters }) => name === first.groupName && clusters.length > 0);
  const hold = isComplete
    ? lacksFirst && `the first group of Placement ${decided.key}, ${first.groupName}, has no cluster`
    : `Placement ${decided.key} has not decided yet`;
  return { clusters: chosen, refusal: faultOf(decided), hold: hold || undefined, groupsWith };
}

/** The canaries, then the Placement's groups or everything else. Each stage's clusters are in the order of `rankOf`. */
export function stagesOf(
  targets: readonly UpgradeTarget[],
  { maxFailures }: UpgradeSettings,
  groups: ReturnType<PlacedClusters["groupsWith"]>,
  rankOf: (cluster: string) => number,
): Stage[] {
  const others = new Set(targets.flatMap(({ name, isCanary }) => (isCanary ? [] : [name])));
  const failed = new Set(targets.filter(failedPhase).map(({ name }) => name));
  const budget = maxFailures ? amountOf(maxFailures, targets.length) : Infinity;
  const stage = (name: string, members: readonly string[], isStrict: boolean): Stage => {
    const clusters = members.toSorted((a, b) => rankOf(a) - rankOf(b));
    // The budget is the whole run's, so a stage gets what the others have left of it.
    const failedElsewhere = failed.size - clusters.filter((cluster) => failed.has(cluster)).length;
    return { name, clusters, toleratedFailures: isStrict ? 0 : Math.max(budget - failedElsewhere, 0) };
  };
  const canaries = targets.flatMap(({ name, isCanary }) => (isCanary ? [name] : []));
  const grouped = groups.map(({ name, clusters }) => ({
    name: [canaryStage, mainStage].includes(name) ? `${name} group` : name,
    clusters: clusters.filter((cluster) => others.delete(cluster)),
  }));
  return [
    stage(canaryStage, canaries, true),
    ...grouped.map(({ name, clusters }) => stage(name, clusters, false)),
    stage(mainStage, [...others], false),
  ].filter(({ clusters }) => clusters.length > 0);
}
