import semver from "semver";
import { truncate } from "../../api/text.ts";
import type { ManagedClustersUpgrade } from "../../api/upgrade/managed-clusters-upgrade.ts";
import { end, isOverdue, type UpgradeContext } from "./context.ts";
import { awaitingOthers } from "./record.ts";
import { isUnreachable } from "./selection.ts";
import { nextPhase, type TargetPhase, type UpgradeTarget } from "./target.ts";

/** A whole fleet may be blocked for one reason, and its status must still fit in one object. */
const longestReason = 300;

/** Where a cluster that has not started stands: done already, blocked, held by `holder`, outside its window, or due. */
export function wait(target: UpgradeTarget, holder: string | undefined, context: UpgradeContext): UpgradeTarget {
  const phase = nextPhase(target, context.settings) as TargetPhase;
  const cluster = context.fleet.get(target.name);
  if (!cluster) return end(target, phase, { state: "Failed", message: "the cluster was removed from the hub" });

  if (holder) {
    const timer = target.timer?.for === awaitingOthers ? target.timer : undefined;
    const message = `the cluster is being upgraded by ${holder}`;
    const waiting = { ...target, timer, [phase]: { state: "NotStart", message } };
    return isOverdue(waiting, context)
      ? end(target, phase, { state: "Failed", message: `timed out: ${message}` })
      : waiting;
  }

  const step = phase === "platform" ? context.driverOf(target.name)?.next(undefined) : undefined;
  if (step?.action === "none") {
    const done = end(target, phase, { state: "Completed", message: step.message, verified: step.verified });
    return nextPhase(done, context.settings) ? wait(done, holder, context) : done;
  }
  const window = context.windowOf(target.name);
  // A request that waits for a cluster to come back would start it at any hour, and with no preflight.
  const isUnattended = context.settings.stream !== undefined || window.until !== undefined;
  const why =
    (step?.action === "block" && step.why) ||
    (window.isInvalid && window.message) ||
    (isUnattended && isUnreachable(cluster) && "the cluster is unreachable");
  if (why) return end(target, phase, { state: "NotStart", isBlocked: true, message: truncate(why, longestReason) });
  return {
    ...end(target, phase, { state: "NotStart", message: window.message }),
    wakeAt: window.isOpen ? undefined : window.until,
  };
}

/** A cluster that is past the version counts as done. But an upgrade that lists only such clusters asks for a downgrade. */
export function failDowngrade(
  targets: readonly UpgradeTarget[],
  { spec }: ManagedClustersUpgrade,
  context: UpgradeContext,
): readonly UpgradeTarget[] {
  const goal = spec?.clusterVersion;
  if (!goal || goal.image || !spec.clusters?.length) return targets;
  const versionOf = ({ name }: UpgradeTarget): string | null => semver.valid(context.driverOf(name)?.version);
  const isAhead = (target: UpgradeTarget): boolean =>
    target.platform.state === "NotStart" && semver.gt(versionOf(target) ?? goal.version, goal.version);
  if (!targets.every(isAhead)) return targets;
  const remedy = `to go back to ${goal.version}, set spec.clusterVersion.image`;
  return targets.map((target) =>
    end(target, "platform", {
      state: "Failed",
      message: `the cluster is at ${versionOf(target)}, so it was not asked; ${remedy}`,
    }),
  );
}
