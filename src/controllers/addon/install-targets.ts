import { decidedClusters } from "../../api/placement/placement-decision.ts";
import { type Decided, faultOf, isSettled } from "../../api/placement/settled.ts";

export interface Targets {
  readonly selected: ReadonlySet<string>;
  /** False if `selected` may lack clusters that belong in it. Nothing is deleted then. */
  readonly isComplete: boolean;
  /** The reasons for that which need a person. */
  readonly faults: readonly string[];
}

export function targetsOf(sources: readonly Decided[]): Targets {
  const faults = sources.flatMap((source) => faultOf(source) ?? []);
  return {
    selected: decidedClusters(sources.flatMap(({ decisions }) => decisions)),
    isComplete: faults.length === 0 && sources.every(isSettled),
    faults,
  };
}
