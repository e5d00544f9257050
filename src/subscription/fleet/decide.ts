import type { DeletionOrder } from "../../api/deletion-order.ts";
import type { FleetRecord, RolloutRecord } from "../../api/inventory.ts";
import type { FleetDiff, Sent, WriteErrors } from "./cluster-state.ts";
import type { DepartureDecision, DepartureInput } from "./departures.ts";
import { decideDepartures } from "./departures.ts";
import { hasPendingPrehooks } from "./hooks/progress.ts";
import type { Losses } from "./losses.ts";
import type { ClusterSelection } from "./placement/selection.ts";
import { chosenClusters } from "./placement/selection.ts";
import type { RolloutDecision } from "./rollout/decide-rollout.ts";
import { decideRollout } from "./rollout/decide-rollout.ts";
import { continueOrStart, continues, hasOtherValues, recordApproval, releaseApproved } from "./rollout/record.ts";
import type { RolloutSettings } from "./rollout/settings.ts";

/** Everything that one reconcile of a Subscription's managed clusters decides from. */
export interface ObservedFleet {
  /** What the last reconcile saved. */
  readonly record: FleetRecord;
  readonly selection: ClusterSelection;
  readonly sent: ReadonlyMap<string, Sent>;
  /** What each leaving cluster has been sent, and which of that it would lose. */
  readonly leavingObjects: Losses["objects"];
  readonly leavingDeletions: Losses["deletions"];
  /** Absent when the Subscription no longer delivers to managed clusters. */
  readonly newest: FleetDiff | undefined;
  /** Present while the rollout of `newest` is rolled back. */
  readonly lastGood?: FleetDiff;
  /** Undefined means all at once. */
  readonly settings: RolloutSettings | undefined;
  /** The user's last request for a sync. */
  readonly refresh: string | undefined;
  readonly mayPrune: boolean;
  /** For a plan, which shows where the rollout ends: every chosen cluster has its objects by then. */
  readonly isPreview?: boolean;
  readonly order: DeletionOrder | undefined;
  readonly handovers: DepartureInput["handovers"];
  readonly leavingSince: number;
  readonly writeErrors: WriteErrors;
  /** Since when the hub has been able to write. */
  readonly activeSince: number;
  readonly now: number;
}

export interface FleetDecision {
  /** To be saved before anything is written for a cluster. Absent once no cluster has, or is to have, objects. */
  readonly record: FleetRecord | undefined;
  /** Absent when the Subscription no longer delivers to managed clusters. */
  readonly rollout?: RolloutDecision;
  /** The rollout before this decision took it a step further. */
  readonly started?: RolloutRecord;
  readonly departures: DepartureDecision;
  /** Until the prehooks have succeeded, nothing is sent or withdrawn. */
  readonly awaitsPrehooks?: boolean;
  /** The newest revision has been rolled out with nothing held, so a later rollback may return to it. */
  readonly isProven?: boolean;
  readonly usedApproval?: boolean;
}

/** Decides on approvals, the rollout, a rollback and departures. It is pure, and `plan` prints its result. */
export function decideFleet(observed: ObservedFleet): FleetDecision {
  const { selection, sent, newest } = observed;
  const record = withoutOutdatedGood(observed);
  const order = observed.mayPrune ? observed.order : undefined;
  const delivery = newest && decideDelivery({ ...observed, record, order }, newest);
  const departures = decideDepartures({
    ...observed,
    leaving: selection.leaving,
    staying: selection.isComplete
      ? new Set(chosenClusters(selection).filter((name) => observed.isPreview || sent.has(name)))
      : undefined,
    awaitsPrehooks: delivery?.awaitsPrehooks ?? false,
  });
  if (!delivery)
    return { record: selection.leaving.length > 0 ? { ...record, ...departures.record } : undefined, departures };
  const good = delivery.isProven ? newest.source : record.good;
  const uncheckedFiles = losesNothing(newest, sent) ? undefined : record.uncheckedFiles;
  return {
    ...delivery,
    record: { ...record, ...departures.record, rollout: delivery.rollout.record, good, uncheckedFiles },
    departures,
  };
}

/** Whether every cluster that has objects is known to have none that the revision lacks. */
function losesNothing({ clusters }: FleetDiff, sent: ObservedFleet["sent"]): boolean {
  const settled = clusters.filter(
    ({ name, diff }) => sent.has(name) && diff?.knowsRemovals && !diff.prune.hold && diff.prune.handedOver.size === 0,
  );
  return settled.length === sent.size;
}

/** Values have no history. Going back would send every cluster the old revision with the new, untried values. */
function withoutOutdatedGood({ record, newest, refresh }: ObservedFleet): FleetRecord {
  const target = newest && { ...newest, refresh };
  const isOutdated = target && hasOtherValues(record.rollout, target) && !continues(record.rollout, target);
  return isOutdated ? { ...record, good: undefined } : record;
}

function decideDelivery(
  observed: ObservedFleet,
  newest: FleetDiff,
): Required<Omit<FleetDecision, "record" | "departures">> {
  const { record, selection, refresh, now } = observed;
  const { origin, content, values } = newest;
  const started = continueOrStart(record.rollout, { origin, content, values, refresh }, now);
  const isRolledBack = started.phase === "RolledBack";
  const target = (isRolledBack && observed.lastGood) || newest;
  const approval = recordApproval(started, target.clusters, observed.order);
  const clusters = releaseApproved(target.clusters, approval.record);
  const hookRun = { hooks: newest.hooks, run: started.run, clusters: chosenClusters(selection) };
  const awaitsPrehooks = !isRolledBack && hasPendingPrehooks(record.hooks, hookRun);
  const rollout = decideRollout({
    ...observed,
    record: approval.record,
    target: { revision: target.revision, clusters },
    awaitsPrehooks,
    canRollBack: record.good !== undefined && record.good !== newest.source,
  });
  // While every agent has yet to report, as during a move to Deliveries, a held deletion does not show.
  const mayHold = clusters.some(({ diff }) => diff?.prune.hold) || !clusters.some(({ diff }) => diff?.knowsRemovals);
  const isProven = rollout.record.phase === "Complete" && !mayHold;
  return { rollout, started, awaitsPrehooks, isProven, usedApproval: approval.usedApproval };
}
