import type { DeletionOrder } from "../../api/deletion-order.ts";
import type { FleetRecord } from "../../api/inventory.ts";
import type { Deletion } from "../../apply/rules/deletion-order.ts";
import { covers, isGuarded, orderForCluster } from "../../apply/rules/deletion-order.ts";
import { describeGuarded, reasonToHoldClusters } from "../../apply/rules/prune-guard.ts";

/** Labels are changed one cluster at a time, so a departure waits this long for others to follow. */
export const departureDelay = 3000;
/** Clusters that leave within this time of one another count as leaving together. */
const departureWindow = 60_000;

type DepartureRecord = Pick<FleetRecord, "served" | "departed">;

export interface DepartureInput {
  readonly record: DepartureRecord;
  /** The clusters that have been sent objects and are no longer chosen. */
  readonly leaving: readonly string[];
  /** Since when exactly these have been leaving. */
  readonly leavingSince: number;
  /** The clusters that have been sent objects and are chosen. Absent while the placement's decisions are incomplete. */
  readonly staying: ReadonlySet<string> | undefined;
  /** The leaving clusters where another Subscription is about to take an object, each with the reason. */
  readonly handovers: ReadonlyMap<string, string>;
  readonly mayPrune: boolean;
  /** What each leaving cluster would lose. */
  readonly leavingDeletions: ReadonlyMap<string, readonly Deletion[]>;
  readonly order: DeletionOrder | undefined;
  readonly awaitsPrehooks: boolean;
  readonly now: number;
}

export interface DepartureDecision {
  readonly record: DepartureRecord;
  /** The clusters whose objects are withdrawn now. */
  readonly due: readonly string[];
  /** The clusters that would be due, but for a handover. */
  readonly handovers: ReadonlyMap<string, string>;
  /** The clusters that wait for approval, each with the reason. */
  readonly held: ReadonlyMap<string, string>;
  /** The clusters that may go only because that was approved. */
  readonly approved: readonly string[];
  readonly wakeAt?: number;
}

/** Which of the clusters that are no longer chosen lose their objects now. */
export function decideDepartures(input: DepartureInput): DepartureDecision {
  const { leaving, handovers, now } = input;
  const record = recount(input);
  const held = new Map<string, string>();
  if (leaving.length === 0 || !input.mayPrune) return { record, due: [], handovers: new Map(), held, approved: [] };

  const together = new Set([...(record.departed?.clusters ?? []), ...leaving]);
  const tooMany = reasonToHoldClusters(together.size, record.served ?? 0);
  const approved: string[] = [];
  const free: string[] = [];
  for (const name of leaving) {
    const deletions = input.leavingDeletions.get(name) ?? [];
    const guarded = deletions.find(isGuarded);
    const why = tooMany ?? (guarded && `${name} is no longer chosen, and ${describeGuarded(guarded)}`);
    const order = orderForCluster(input.order, name);
    if (!why) free.push(name);
    else if (order && deletions.every((each) => covers(order, each))) approved.push(name);
    else held.set(name, why);
  }
  const dueAt = input.leavingSince + departureDelay;
  const ready = new Set(input.awaitsPrehooks ? [] : [...approved, ...(now < dueAt ? [] : free)]);
  const decision = {
    record,
    due: [...ready].filter((name) => !handovers.has(name)),
    handovers: new Map([...handovers].filter(([name]) => ready.has(name))),
    held,
    approved,
    wakeAt: ready.size < approved.length + free.length ? dueAt : undefined,
  };
  if (decision.due.length === 0 || approved.length === leaving.length) return decision;
  // Saved before anything is withdrawn, so that after a restart the next departures still count together with these.
  const clusters = [...new Set([...(record.departed?.clusters ?? []), ...decision.due])];
  return { ...decision, record: { ...record, departed: { clusters, at: now } } };
}

/** Counts the served clusters, and forgets departures that are old or undone. While any cluster is leaving, none is old. */
function recount({ record: { served, departed }, leaving, staying, now }: DepartureInput): DepartureRecord {
  if (!staying) return { served, departed };
  const clusters = departed?.clusters.filter((name) => !staying.has(name)) ?? [];
  const isRemembered = departed && clusters.length > 0 && (leaving.length > 0 || now < forgottenAt(departed));
  if (isRemembered) return { served, departed: { ...departed, clusters } };
  return { served: leaving.length > 0 ? served : staying.size, departed: undefined };
}

export function forgottenAt({ at }: NonNullable<DepartureRecord["departed"]>): number {
  return at + departureWindow;
}

/** Knows since when the same clusters have been leaving. A restart only makes them wait again. */
export class DepartureTimer {
  #leaving = "";
  #since = 0;

  since(leaving: readonly string[], now: number): number {
    if (leaving.join() !== this.#leaving) this.#since = now;
    this.#leaving = leaving.join();
    return this.#since;
  }
}
