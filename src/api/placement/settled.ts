import { findCondition } from "../conditions.ts";
import { isScheduledElsewhere, type Placement, placementConditions } from "./placement.ts";
import { decidedClusters, type PlacementDecision } from "./placement-decision.ts";

/** Whether a placement's decisions may be taken as complete, so that what they lack may be deleted. */

export interface Decided {
  /** The placement's full name. */
  readonly key: string;
  readonly placement: Placement | undefined;
  readonly decisions: readonly PlacementDecision[];
}

export function faultOf({ key, placement }: Decided): string | undefined {
  if (!placement || placement.metadata.deletionTimestamp) return `Placement ${key} does not exist`;
  const misconfigured = findCondition(placement.status?.conditions, placementConditions.misconfigured);
  return misconfigured?.status === "True" ? `Placement ${key} is misconfigured` : undefined;
}

/** The scheduler writes the status last, so decisions that disagree with it are unfinished or have lost a page. */
export function isSettled({ placement, decisions }: Decided): boolean {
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
