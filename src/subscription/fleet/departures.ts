import type { FleetRecord } from "../../api/inventory.ts";
import { reasonToHoldClusters } from "../../apply/rules/prune-guard.ts";

/** Labels are changed one cluster at a time, so a departure waits this long for others to follow. */
export const departureDelay = 3000;
/** Clusters that leave within this time of one another count as leaving together. */
const departureWindow = 60_000;

type DepartureRecord = Pick<FleetRecord, "served" | "departed">;

export interface DepartureInput {
  readonly record: DepartureRecord;
  /** The clusters that have works and are no longer chosen. */
  readonly leaving: readonly string[];
  /** Since when exactly these have been leaving. */
  readonly leavingSince: number;
  /** The clusters that have works and are chosen. Absent while the placement's decisions are incomplete. */
  readonly staying: ReadonlySet<string> | undefined;
  /** The leaving clusters where another Subscription is about to take an object, each with the reason. */
  readonly handovers: ReadonlyMap<string, string>;
  readonly mayPrune: boolean;
  readonly isApproved: boolean;
  readonly awaitsPrehooks: boolean;
  readonly now: number;
}

export interface DepartureDecision {
  readonly record: DepartureRecord;
  /** The clusters whose works are deleted now. */
  readonly due: readonly string[];
  /** The clusters that would be due, but for a handover. */
  readonly handovers: ReadonlyMap<string, string>;
  /** Why the leaving clusters wait for approval. */
  readonly hold?: string;
  /** They go only because that was approved. */
  readonly needsApproval?: boolean;
  readonly wakeAt?: number;
}

/** Which of the clusters that are no longer chosen lose their works now. */
export function decideDepartures(input: DepartureInput): DepartureDecision {
  const { leaving, handovers, now } = input;
  const record = recount(input);
  const none = { record, due: [], handovers: new Map() };
  if (leaving.length === 0 || !input.mayPrune) return none;

  const together = new Set([...(record.departed?.clusters ?? []), ...leaving]);
  const hold = reasonToHoldClusters(together.size, record.served ?? 0);
  if (hold && !input.isApproved) return { ...none, hold };
  const dueAt = input.leavingSince + departureDelay;
  if (input.awaitsPrehooks || (!hold && now < dueAt)) return { ...none, wakeAt: dueAt };

  const due = leaving.filter((name) => !handovers.has(name));
  if (hold || due.length === 0) return { record, due, handovers, needsApproval: hold !== undefined };
  // Saved before the works are deleted, so that after a restart the next departures still count together with these.
  const clusters = [...new Set([...(record.departed?.clusters ?? []), ...due])];
  return { record: { ...record, departed: { clusters, at: now } }, due, handovers };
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
