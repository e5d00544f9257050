import { timestamp } from "../../api/conditions.ts";
import { isPaused, labels } from "../../api/keys.ts";
import { asProblem, Problem } from "../../api/problem.ts";
import type { Subscription } from "../../api/subscription.ts";
import { WeeklyWindow } from "./time-window.ts";

/** Whether anything may be written for a Subscription, whatever asks for it. `until` is when the clock changes that. */
export type Gate =
  | { readonly state: "open"; readonly until?: number }
  | { readonly state: "shut"; readonly until?: number; readonly message: string }
  | { readonly state: "paused" | "invalid"; readonly until?: undefined; readonly problem: Problem };

export function gateOf(subscription: Subscription, now: number): Gate {
  if (isPaused(subscription)) {
    const problem = new Problem("Paused", `nothing is written while the label ${labels.pause} is "true"`);
    return { state: "paused", problem };
  }
  const { timewindow } = subscription.spec;
  if (!timewindow) return { state: "open" };
  try {
    const window = new WeeklyWindow(timewindow);
    const { isOpen, until } = window.at(now);
    if (isOpen) return { state: "open", until };
    const message =
      until === undefined
        ? "the time window never opens, as it blocks the whole week"
        : `the time window next opens at ${timestamp(until)} (${window.describe(until)})`;
    return { state: "shut", until, message };
  } catch (error) {
    return { state: "invalid", problem: asProblem(error, "InvalidTimeWindow") };
  }
}
