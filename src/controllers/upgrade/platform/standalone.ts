import semver from "semver";
import { firstFew } from "../../../api/text.ts";
import { upgradeAnnotations } from "../../../api/upgrade/managed-clusters-upgrade.ts";
import type { OpenShiftFacts } from "../../../api/upgrade/openshift-facts.ts";
import type { ManifestWork } from "../../../api/work/manifest-work.ts";
import { architectureOf } from "../../../clusterversion/facts.ts";
import { reportedVersionIn } from "../../../clusterversion/feedback.ts";
import {
  block,
  eusEndOf,
  nextHop,
  type UpgradeBlock,
  type UpgradeGoal,
  waivers,
} from "../../../clusterversion/hops.ts";
import { versionProgressOf } from "../../../clusterversion/progress.ts";
import { requestIn, type VersionRequest, withoutLeftovers } from "../../../clusterversion/request.ts";
import { alreadyThere, type PlatformDriver, type PlatformStep } from "./driver.ts";

/** OpenShift clusters with a control plane of their own, which are asked through their ClusterVersion. */

export function standaloneDriver(
  goal: UpgradeGoal,
  facts: OpenShiftFacts,
  acknowledged: readonly string[],
  work: ManifestWork | undefined,
): PlatformDriver {
  const poolsBehind =
    facts.workerPools?.filter(({ pausedBy, isUpdated }) => pausedBy === "upgrade" || (!pausedBy && !isUpdated)) ?? [];
  const waitForPools = `waiting for the worker pools to update (${firstFew(
    poolsBehind.map(({ name }) => name),
    3,
    ", ",
  )})`;
  return {
    version: facts.version,
    facts,
    failing: facts.failing,
    next(pausedBefore) {
      const version = facts.version ?? "";
      const isAtEusEnd = pausedBefore !== undefined && (semver.parse(version)?.minor ?? 0) >= pausedBefore;
      if (isAtEusEnd && poolsBehind.length > 0)
        return { action: "prepare", why: waitForPools, orders: {}, pausedUntil: pausedBefore, isFinishing: true };
      const paused = isAtEusEnd ? undefined : pausedBefore;

      const hop = nextHop(goal, facts, acknowledged);
      if (hop.action === "none") return alreadyThere(version, goal.version, facts.verified);
      if (hop.action === "block") return hop;
      const refusal = refuseArchitecture(goal, facts, acknowledged);
      if (refusal) return refusal;
      if (hop.action === "switch") {
        const orders = {
          request: { channel: hop.channel, upstream: goal.upstream },
          pausesPools: paused !== undefined,
        };
        return {
          action: "prepare",
          why: `waiting for the offers of ${hop.channel ?? "its channel"}`,
          orders,
          pausedUntil: paused,
        };
      }

      const pausedUntil = paused ?? (facts.workerPools ? eusEndOf(goal, version, hop.version) : undefined);
      if (facts.updatingTo === hop.version)
        return { action: "update", version: hop.version, pausedUntil, isUnderWay: true };
      const prepare = (why: string, until: number | undefined): PlatformStep => {
        const orders = { gates: hop.gates, pausesPools: until !== undefined };
        return { action: "prepare", why, orders, next: hop.version, pausedUntil: until };
      };
      if (hop.gates.length > 0) return prepare(`acknowledging ${firstFew(hop.gates, 3, ", ")}`, paused);
      if (pausedUntil === undefined) return { action: "update", version: hop.version };
      // A pool that is paused in mid-rollout would be left with machines of two configurations.
      if (paused === undefined && poolsBehind.length > 0) return prepare(waitForPools, undefined);
      // A pool that someone resumes between the two hops is not paused again.
      const isFirstHop = semver.minor(version) === pausedUntil - 2;
      return isFirstHop && facts.workerPools?.some(({ pausedBy }) => !pausedBy)
        ? prepare("pausing the worker pools", pausedUntil)
        : { action: "update", version: hop.version, pausedUntil };
    },
    follow(hop, pausedUntil) {
      const request = requestFor(goal, hop, work);
      const progress = versionProgressOf(request, work);
      // The work's feedback may be ahead of the facts, from which the next step is chosen.
      const isUnreported = progress.state === "Completed" && facts.version !== hop;
      return {
        progress: isUnreported ? { ...progress, state: "Partial" } : progress,
        orders: { request, pausesPools: pausedUntil !== undefined },
      };
    },
  };
}

/** For a cluster whose agent reports no facts. It is asked for the goal itself, and left to object. */
export function unreportedDriver(
  goal: UpgradeGoal,
  known: string | undefined,
  work: ManifestWork | undefined,
): PlatformDriver {
  const from = semver.parse(known);
  return {
    version: known,
    isUnreported: true,
    failing: undefined,
    next() {
      // An old upgrade runs again when a hub is rebuilt from Git, and a cluster takes any version that is in its history.
      if (from && !goal.image && from.compare(goal.version) > 0) return alreadyThere(from.version, goal.version);
      if (from && semver.minor(goal.version) > from.minor + 1)
        return block(
          "consent",
          `its agent reports no offers, so the way from ${from} is unknown; go one minor version at a time`,
        );
      return { action: "update", version: goal.version };
    },
    follow(hop) {
      const request = requestFor(goal, hop, work);
      return { progress: versionProgressOf(request, work), orders: { request } };
    },
  };
}

function requestFor(goal: UpgradeGoal, hop: string, work: ManifestWork | undefined): VersionRequest {
  const desiredArchitecture = reportedVersionIn(work)?.desiredArchitecture ?? (work && requestIn(work).architecture);
  // A hop on the way was found in the channel that the cluster already follows.
  return withoutLeftovers(hop === goal.version ? goal : { version: hop }, { desiredArchitecture });
}

export function refuseArchitecture(
  { image }: UpgradeGoal,
  { architecture }: OpenShiftFacts,
  acknowledged: readonly string[],
): UpgradeBlock | undefined {
  const stated = architectureOf({ image });
  if (!stated || !architecture || stated === architecture) return undefined;
  const mismatch = `it is ${architecture}, and spec.clusterVersion.image is ${stated}`;
  if (stated !== "multi") return block("consent", mismatch);
  return acknowledged.includes(waivers.multiArchitecture)
    ? undefined
    : block(
        "consent",
        `${mismatch}, from which there is no way back; to migrate, list ${waivers.multiArchitecture} in ${upgradeAnnotations.acknowledge}`,
      );
}
