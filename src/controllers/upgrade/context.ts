import { formatDuration } from "../../api/duration.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { truncate } from "../../api/text.ts";
import type { ManifestWork } from "../../api/work/manifest-work.ts";
import type { PlatformDriver } from "./platform/driver.ts";
import type { UpgradeRecord } from "./record.ts";
import { isUnreachable } from "./selection.ts";
import type { UpgradeSettings } from "./settings.ts";
import { deadlineOf, type PhaseStatus, type TargetPhase, type UpgradeTarget } from "./target.ts";
import type { ClusterWindow } from "./windows.ts";

/** What one decision knows, and the steps that both phases of a cluster share. */

export interface UpgradeContext {
  readonly settings: UpgradeSettings;
  readonly record: UpgradeRecord;
  readonly fleet: ReadonlyMap<string, ManagedCluster>;
  /** This upgrade's work, unless it is being deleted. */
  workOf(cluster: string, phase: TargetPhase): ManifestWork | undefined;
  /** Someone else has the work that this phase needs. */
  isTaken(cluster: string, phase: TargetPhase): boolean;
  /** Undefined for a cluster that has left the hub, and where no version is asked for. `version` replaces the goal. */
  driverOf(cluster: string, version?: string): PlatformDriver | undefined;
  windowOf(cluster: string): ClusterWindow;
  /** Why the hub could not write a cluster's work. */
  readonly undelivered: ReadonlyMap<string, string>;
  readonly now: number;
}

export const longestMessage = 600;

export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

export function end(target: UpgradeTarget, phase: TargetPhase, status: PhaseStatus): UpgradeTarget {
  return { ...target, timer: undefined, orders: undefined, [phase]: status };
}

export function recordProgress(
  target: UpgradeTarget,
  phase: TargetPhase,
  progress: PhaseStatus,
  context: UpgradeContext,
): UpgradeTarget {
  const reported = { ...progress, message: truncate(progress.message ?? "", longestMessage) };
  if (progress.state === "Completed" || progress.state === "Failed") return end(target, phase, reported);

  const cluster = context.fleet.get(target.name);
  const blocker =
    context.undelivered.get(target.name) ??
    (cluster && isUnreachable(cluster) ? `the cluster is unreachable; ${reported.message}` : undefined);
  const status = blocker ? { ...reported, message: truncate(blocker, longestMessage), isFailing: true } : reported;
  if (isOverdue(target, context)) {
    const message = `timed out after ${formatDuration(context.settings.timeouts[phase])}: ${status.message}`;
    return end(target, phase, { ...status, state: "Failed", message });
  }
  // A recreated work has no feedback yet, which must not take the state back from Partial.
  return { ...target, [phase]: target[phase].state === "Partial" ? { ...status, state: "Partial" } : status };
}

export function isOverdue(target: UpgradeTarget, { settings, now }: UpgradeContext): boolean {
  return now >= (deadlineOf(target, settings) ?? Infinity);
}
