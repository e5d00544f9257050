import semver from "semver";
import { reportedVersionIn } from "../../../clusterversion/feedback.ts";
import type { UpgradeBlock } from "../../../clusterversion/hops.ts";
import { withdrawalOf } from "../../../clusterversion/withdrawal.ts";
import { end, isoTime, recordProgress, type UpgradeContext } from "../context.ts";
import type { Timer } from "../record.ts";
import { isUnreachable } from "../selection.ts";
import { notStarted, type PhaseStatus, type UpgradeTarget } from "../target.ts";
import type { PlatformDriver } from "./driver.ts";

type Running = UpgradeTarget & { readonly timer: Timer };

/** How long a cluster has to refresh its offers, or to become upgradeable again, after a hop or a change of channel. */
const longestRefresh = 5 * 60_000;

/** Takes a running cluster through its hops. Each hop has the whole time-out, and is asked for only inside the window. */
export function followPlatform(stored: UpgradeTarget, context: UpgradeContext): UpgradeTarget {
  const driver = context.driverOf(stored.name);
  if (!driver || !stored.timer) return stored;
  const clusterID = stored.clusterID || reportedVersionIn(context.workOf(stored.name, "platform"))?.clusterID || "";
  const target = { ...stored, clusterID, timer: stored.timer };
  return target.timer.hop ? followHop(target, target.timer.hop, driver, context) : chooseHop(target, driver, context);
}

function followHop(target: Running, hop: string, driver: PlatformDriver, context: UpgradeContext): UpgradeTarget {
  const { timer } = target;
  const { progress, orders } = driver.follow(hop, timer.pausedUntil);
  const goal = context.settings.platform?.version;
  if (progress.state === "Completed" && (hop !== goal || timer.pausedUntil !== undefined)) {
    const between = { ...timer, hop: undefined, since: isoTime(context.now) };
    return chooseHop({ ...target, timer: between, platform: { state: "Partial" } }, driver, context);
  }
  const window = context.windowOf(target.name);
  if (progress.state === "Initialized" && !window.isOpen) {
    // Left in place, the request would start the update whenever the cluster got round to it.
    const cluster = context.fleet.get(target.name);
    const refusal = progress.isFailing
      ? progress.message
      : cluster && isUnreachable(cluster) && "the cluster is unreachable";
    if (refusal) return end(target, "platform", { state: "Failed", message: `its window shut: ${refusal}` });
    return chooseHop({ ...target, timer: { ...timer, hop: undefined } }, driver, context);
  }
  const message = hop === goal ? progress.message : `on the way to ${goal}: ${progress.message}`;
  const wakeAt = progress.state === "Initialized" ? window.until : undefined;
  return recordProgress({ ...target, orders, wakeAt }, "platform", { ...progress, message }, context);
}

function chooseHop(before: Running, driver: PlatformDriver, context: UpgradeContext): UpgradeTarget {
  const step = driver.next(before.timer.pausedUntil);
  // Once an EUS update has ended, a wait for the next hop must not pause the pools again.
  const isPauseOver = (semver.parse(driver.version)?.minor ?? 0) >= (before.timer.pausedUntil ?? Infinity);
  const stored = isPauseOver ? { ...before, timer: { ...before.timer, pausedUntil: undefined } } : before;
  if (step.action === "none")
    return end(stored, "platform", { state: "Completed", message: step.message, verified: step.verified });
  const window = context.windowOf(stored.name);
  const needsWindow =
    !(step.action === "prepare" && step.isFinishing) && !(step.action === "update" && step.isUnderWay);
  if (!window.isOpen && needsWindow && !(step.action === "block" && step.cause !== "offers"))
    return awaitWindow(stored, context);

  const since = stored.timer.awaitsWindow ? isoTime(context.now) : stored.timer.since;
  const timer = { ...stored.timer, since, awaitsWindow: undefined };
  if (step.action === "block") return blocked({ ...stored, timer }, step, context);
  const target = { ...stored, timer: { ...timer, pausedUntil: step.pausedUntil } };
  if (step.action === "prepare")
    return recordProgress(
      { ...target, orders: step.orders, wakeAt: window.until },
      "platform",
      waiting(step.why),
      context,
    );

  const { progress, orders } = driver.follow(step.version, step.pausedUntil);
  const asked = { ...target, timer: { ...target.timer, hop: step.version }, orders, wakeAt: window.until };
  // The hop is followed from the next pass on, once its request has been written.
  const state = progress.state === "Completed" ? "Partial" : progress.state;
  return recordProgress(asked, "platform", { ...progress, state }, context);
}

function waiting(message: string | undefined, isFailing = false): PhaseStatus {
  return { state: "Initialized", message, isFailing };
}

/** A cluster that has made a hop keeps its slot and its paused pools, if the window will open. Any other is queued again. */
function awaitWindow(target: Running, context: UpgradeContext): UpgradeTarget {
  const { message, until, isInvalid } = context.windowOf(target.name);
  const keepsSlot = target.platform.state === "Partial" && !isInvalid;
  // Until the agent has answered the withdrawal, the cluster may turn out to have begun.
  if (!keepsSlot && !withdrawalOf(context.workOf(target.name, "platform"))) return end(target, "platform", notStarted);
  const timer = { ...target.timer, awaitsWindow: keepsSlot || undefined };
  const orders = { pausesPools: timer.pausedUntil !== undefined };
  return recordProgress({ ...target, timer, orders, wakeAt: until }, "platform", waiting(message), context);
}

/** Trouble after a hop is this upgrade's failure. Any other block frees the slot, and the preflight then reports it. */
function blocked(target: Running, { cause, why }: UpgradeBlock, context: UpgradeContext): UpgradeTarget {
  const grace = {
    consent: 0,
    offers: Math.min(longestRefresh, context.settings.timeouts.platform / 2),
    health: Infinity,
  }[cause];
  const freeAt = Date.parse(target.timer.since) + grace;
  if (context.now >= freeAt) return end(target, "platform", notStarted);
  const orders = { pausesPools: target.timer.pausedUntil !== undefined };
  const wakeAt = Number.isFinite(freeAt) ? freeAt : undefined;
  return recordProgress({ ...target, orders, wakeAt }, "platform", waiting(why, cause === "health"), context);
}
