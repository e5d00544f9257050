import semver from "semver";
import { timestamp } from "../../api/conditions.ts";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import { expectedHops, type UpgradeGoal } from "../../clusterversion/hops.ts";
import type { UpgradeDecision } from "./decide.ts";
import type { PlatformDriver } from "./platform/driver.ts";
import { previewOf } from "./preview.ts";
import type { ProbeAnswer } from "./probes.ts";
import { isUnreachable } from "./selection.ts";
import { messageFor } from "./status.ts";
import { failedPhase, isBlocked, type UpgradeTarget } from "./target.ts";
import type { ClusterWindow } from "./windows.ts";

/** One cluster's line of `fleetsync upgrade plan`. */
export interface ClusterPlan {
  readonly name: string;
  readonly canary: boolean;
  readonly stage: string;
  readonly from: string | undefined;
  readonly to: string | undefined;
  /** The versions that it is asked for in turn. */
  readonly hops: readonly string[];
  readonly blocked: string | undefined;
  readonly window: string | undefined;
  readonly warnings: readonly string[];
}

export function needsProbe({ context }: UpgradeDecision, { metadata }: ManagedCluster): boolean {
  return context.driverOf(metadata.name)?.isUnreported ?? false;
}

export function clusterPlanOf(
  decision: UpgradeDecision,
  cluster: ManagedCluster,
  answer: ProbeAnswer | undefined,
  overlapping: string | undefined,
): ClusterPlan {
  const { name } = cluster.metadata;
  const {
    context,
    targets,
    stages,
    held,
    settings: { platform: goal },
  } = decision;
  const target = targets.find((each) => each.name === name) as UpgradeTarget;
  const driver = context.driverOf(name);
  const blocked = isBlocked(target) ? messageFor(target) : undefined;
  const { from, warnings } =
    goal && driver && !driver.isUnreported
      ? {
          from: driver.version,
          warnings: [isUnreachable(cluster) && !blocked && "the cluster is unreachable", ...warningsOf(goal, driver)],
        }
      : previewOf(cluster, goal, answer);
  const other = held.get(name) ?? overlapping;
  return {
    name,
    canary: target.isCanary,
    stage: stages.find(({ clusters }) => clusters.includes(name))?.name ?? "",
    from,
    to: goal?.version,
    hops: goal && driver && !blocked ? hopsOf(goal, driver, target) : [],
    blocked,
    window: describeWindow(context.windowOf(name)),
    warnings: [
      blocked && `blocked: ${blocked}`,
      failedPhase(target) && `failed: ${messageFor(target)}`,
      ...warnings,
      other && `it is also wanted by ${other}`,
    ].filter((warning): warning is string => Boolean(warning)),
  };
}

function hopsOf(goal: UpgradeGoal, driver: PlatformDriver, { timer }: UpgradeTarget): string[] {
  const step = driver.next(undefined);
  if (step.action === "none") return [];
  const first =
    timer?.hop ?? (step.action === "update" ? step.version : step.action === "prepare" ? step.next : undefined);
  const from = driver.facts && semver.valid(driver.version);
  return from ? expectedHops(goal, from, first) : [goal.version];
}

function warningsOf({ version, channel, image }: UpgradeGoal, driver: PlatformDriver): Array<string | false> {
  const { facts } = driver;
  const step = driver.next(undefined);
  const from = semver.parse(driver.version);
  const isSwitching = step.action === "prepare" && !step.next && from?.compare(version) === -1;
  return [
    from?.compare(version) === 1 &&
      (image && step.action !== "none" ? `${version} is a downgrade from ${from}` : `it is past ${version} already`),
    isSwitching &&
      !facts?.availableUpdates.includes(version) &&
      `${version} is not offered in ${facts?.channel ?? "any channel"}; what ${channel} offers shows only after the switch`,
  ];
}

function describeWindow({ isOpen, until }: ClusterWindow): string | undefined {
  if (until === undefined) return isOpen ? undefined : "never";
  return `${isOpen ? "open until" : "opens"} ${timestamp(until)}`;
}
