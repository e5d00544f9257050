import type { Channel } from "../../api/channel.ts";
import { timestamp } from "../../api/conditions.ts";
import type { DeliverySpec } from "../../api/delivery.ts";
import { asStored } from "../../api/json.ts";
import { isPaused, labels } from "../../api/keys.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { isOff, scheduleOf } from "../../channel/schedule.ts";
import { WeeklyWindow } from "./time-window.ts";

/** Whether anything may be written for a Subscription, whatever asks for it. `until` is when the clock changes that. */
export type Gate =
  | { readonly state: "open"; readonly until?: number }
  | { readonly state: "closed"; readonly until?: number; readonly message: string }
  | { readonly state: "paused" | "invalid"; readonly until?: undefined; readonly problem: Problem };

export type ClosedGate = Exclude<Gate, { state: "open" }>;

export function whyClosed(gate: ClosedGate): string {
  return gate.state === "closed" ? gate.message : gate.problem.message;
}

/** What decides the gate. An agent gets this, and so keeps to a time window with no word from the hub. */
export type GateSpec = DeliverySpec["gate"];

export function gateSpecOf(subscription: Subscription): GateSpec {
  return asStored({ paused: isPaused(subscription) || undefined, timewindow: subscription.spec.timewindow });
}

export function gateOf(subscription: Subscription, now: number): Gate {
  return gateAt(gateSpecOf(subscription), now);
}

export function gateAt({ paused, timewindow }: GateSpec, now: number): Gate {
  if (paused) {
    const problem = new Problem("Paused", `nothing is written while the label ${labels.pause} is "true"`);
    return { state: "paused", problem };
  }
  if (!timewindow) return { state: "open" };
  try {
    const window = new WeeklyWindow(timewindow);
    const { isOpen, until } = window.at(now);
    if (isOpen) return { state: "open", until };
    const message =
      until === undefined
        ? "the time window never opens, as it blocks the whole week"
        : `the time window next opens at ${timestamp(until)} (${window.describe(until)})`;
    return { state: "closed", until, message };
  } catch (error) {
    return { state: "invalid", problem: asProblem(error, "InvalidTimeWindow") };
  }
}

/** A window may be shorter than the time between polls, so its opening counts as one. Cron times and `off` are respected. */
export function pollsOnOpening({ metadata }: Subscription, channel: Channel | undefined): boolean {
  try {
    return !isOff(metadata.annotations) && scheduleOf(channel?.metadata.annotations).eager;
  } catch {
    return false; // The tracker reports a bad schedule.
  }
}
