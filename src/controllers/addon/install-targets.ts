import { findCondition } from "../../api/conditions.ts";
import { isScheduledElsewhere, type Placement, placementConditions } from "../../api/placement/placement.ts";
import { decidedClusters, type PlacementDecision } from "../../api/placement/placement-decision.ts";

/** One placement that an install strategy names. */
export interface Source {
  readonly key: string;
  readonly placement: Placement | undefined;
  readonly decisions: readonly PlacementDecision[];
}

export interface Targets {
  readonly selected: ReadonlySet<string>;
  /** False if `selected` may lack clusters that belong in it. Nothing is deleted then. */
  readonly isComplete: boolean;
  /** The reasons for that which need a person. */
  readonly faults: readonly string[];
}

export function targetsOf(sources: readonly Source[]): Targets {
  const faults = sources.flatMap((source) => faultOf(source) ?? []);
  return {
    selected: decidedClusters(sources.flatMap(({ decisions }) => decisions)),
    isComplete: faults.length === 0 && sources.every(isSettled),
    faults,
  };
}

function faultOf({ key, placement }: Source): string | undefined {
  if (!placement || placement.metadata.deletionTimestamp) return `Placement ${key} does not exist`;
  const misconfigured = findCondition(placement.status?.conditions, placementConditions.misconfigured);
  return misconfigured?.status === "True" ? `Placement ${key} is misconfigured` : undefined;
}

/** The scheduler writes the status last, so decisions that disagree with it are unfinished or have lost a page. */
function isSettled({ placement, decisions }: Source): boolean {
  if (!placement || decisions.length === 0 || decisions.some(({ status }) => !status)) return false;
  if (isScheduledElsewhere(placement)) return true;
  const { generation } = placement.metadata;
  const satisfied = findCondition(placement.status?.conditions, placementConditions.satisfied);
  return (
    satisfied !== undefined &&
    (satisfied.observedGeneration ?? generation) === generation &&
    (placement.status?.numberOfSelectedClusters ?? 0) === decidedClusters(decisions).size
  );
}
