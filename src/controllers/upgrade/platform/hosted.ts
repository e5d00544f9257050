import semver from "semver";
import { findCondition } from "../../../api/conditions.ts";
import { fullName } from "../../../api/object.ts";
import type { HostedCluster, NodePool } from "../../../api/provisioning/hypershift.ts";
import { firstFew } from "../../../api/text.ts";
import { mirrored } from "../../../api/upgrade/mirror.ts";
import type { OpenShiftFacts } from "../../../api/upgrade/openshift-facts.ts";
import { block, eusEndOf, nextHop, type UpgradeGoal } from "../../../clusterversion/hops.ts";
import {
  controlPlaneImageOf,
  hostedBlock,
  hostedOffer,
  isAskedFor,
  isHostedPaused,
  poolImageOf,
  refuseHostedVersion,
  whyControlPlaneBehind,
  whyPoolsBehind,
} from "../../../clusterversion/hosted.ts";
import { hostedFactsOf } from "../../../clusterversion/installations.ts";
import { parseRelease } from "../../../subscription/image-sets/release.ts";
import { alreadyThere, type ObjectEdit, type PlatformDriver, type PlatformStep } from "./driver.ts";
import { refuseArchitecture } from "./standalone.ts";

export interface HostedInput {
  readonly hosted: HostedCluster;
  readonly pools: readonly NodePool[];
  /** What its agent reports. */
  readonly guest: OpenShiftFacts | undefined;
  readonly acknowledged: readonly string[];
  readonly mirror: string | undefined;
}

/** Each hop takes the control plane first and then its pools, which sit out the middle of an EUS update. */
export function hostedDriver(
  goal: UpgradeGoal,
  { hosted, pools, guest, acknowledged, mirror }: HostedInput,
): PlatformDriver {
  const reported = hostedFactsOf(hosted, guest);
  const facts = isDisconnected(hosted, goal) ? { ...reported, availableUpdates: [goal.version] } : reported;
  const current = hosted.spec?.release?.image ?? "";
  const imageOf = (version: string): string | undefined => {
    if (isAskedFor(hosted, version)) return current;
    const image = (version === goal.version && goal.image) || controlPlaneImageOf(hosted, version);
    return image && mirrored(image, mirror);
  };
  const sourceEdits = (channel: string | undefined): ObjectEdit[] =>
    editOf(hosted, {
      ...(channel && channel !== facts.channel && { channel }),
      ...(goal.upstream && goal.upstream !== facts.upstream && { updateService: goal.upstream }),
    });
  const poolsUpTo = (version: string): NodePool[] =>
    pools.filter(({ spec, status }) => !laterThan(version, status?.version, taggedVersionOf(spec?.release?.image)));

  return {
    version: facts.version,
    facts,
    failing: facts.failing,
    next(pausedBefore): PlatformStep {
      const version = facts.version ?? "";
      const paused =
        pausedBefore !== undefined && (semver.parse(version)?.minor ?? 0) < pausedBefore ? pausedBefore : undefined;
      // HyperShift takes no cluster back, whatever the image.
      if (semver.valid(version) && semver.gt(version, goal.version)) return alreadyThere(version, goal.version);
      const hop = nextHop(goal, facts, acknowledged);
      if (hop.action === "block") return hop;
      if (hop.action === "none")
        return poolsUpTo(version).some(({ status }) => status?.version !== version)
          ? { action: "update", version }
          : alreadyThere(version, goal.version, facts.verified);
      if (isHostedPaused(hosted)) return block("consent", "its HostedCluster is paused");
      if (hop.action === "switch")
        return {
          action: "prepare",
          why: `waiting for the offers of ${hop.channel ?? "its channel"}`,
          orders: { edits: sourceEdits(hop.channel) },
          pausedUntil: paused,
        };
      if (hop.gates.length > 0)
        return {
          action: "prepare",
          why: `acknowledging ${firstFew(hop.gates, 3, ", ")}`,
          orders: { gates: hop.gates },
          next: hop.version,
          pausedUntil: paused,
        };

      const refusal = refuseHostedVersion(hosted, pools, hop.version);
      if (refusal) return block("offers", refusal);
      if (!imageOf(hop.version))
        return block(
          "consent",
          `the image of ${hop.version} for its architecture is unknown; set spec.clusterVersion.image`,
        );
      return (
        refuseArchitecture(goal, facts, acknowledged) ?? {
          action: "update",
          version: hop.version,
          pausedUntil: paused ?? eusEndOf(goal, version, hop.version),
          isUnderWay: facts.updatingTo === hop.version,
        }
      );
    },
    follow(hop, pausedUntil) {
      // Once given, an image stays, though the cluster stops offering the version that it is going to.
      const image = imageOf(hop) ?? current;
      const orders = { hosted: { cluster: fullName(hosted.metadata), image } };
      const verified = facts.verified ?? false;
      // HyperShift would force the control plane back from a later release that Git or someone else has set.
      const later = laterThan(
        hop,
        facts.updatingTo,
        facts.version,
        image === current ? undefined : taggedVersionOf(current),
      );
      if (later) {
        const why = whyControlPlaneBehind(hosted, later);
        const message = why ?? `the cluster is at ${later}, past ${hop}`;
        return { progress: { state: why ? "Partial" : "Completed", verified, message, isFailing: false }, orders: {} };
      }
      const behind = whyControlPlaneBehind(hosted, hop);
      if (behind) {
        const isFailing = Boolean(hostedBlock(hosted) ?? facts.failing);
        const state = image === current && !hostedBlock(hosted) ? "Partial" : "Initialized";
        const [source] = hop === goal.version ? sourceEdits(goal.channel) : [];
        const edits = editOf(hosted, { ...source?.spec, ...(image !== current && { release: { image } }) });
        return {
          progress: { state, verified, message: facts.failing ?? behind, isFailing },
          orders: { ...orders, edits },
        };
      }
      const poolsWait = pausedUntil !== undefined && semver.minor(hop) < pausedUntil;
      const why = poolsWait ? undefined : whyPoolsBehind(poolsUpTo(hop), hop);
      const edits = why ? poolsUpTo(hop).flatMap((pool) => poolEdit(pool, hop, current, mirror)) : [];
      return {
        progress: {
          state: why ? "Partial" : "Completed",
          verified,
          message: why ?? `Cluster version is ${hop}`,
          isFailing: false,
        },
        orders: { ...orders, edits },
      };
    },
  };
}

function laterThan(version: string, ...others: Array<string | undefined>): string | undefined {
  return others.find((other) => semver.parse(other)?.compare(version) === 1);
}

function taggedVersionOf(image = ""): string | undefined {
  return parseRelease(/:([^:/@]+)(?:@|$)/.exec(image)?.[1] ?? "")?.version.version;
}

/** It asks no update service, or cannot reach one, as is usual behind a mirror. Only the goal itself can be tried. */
function isDisconnected(hosted: HostedCluster, goal: UpgradeGoal): boolean {
  const retrieved = findCondition(hosted.status?.conditions, "ClusterVersionRetrievedUpdates");
  const hasNoService = retrieved?.reason === "RemoteFailed" || (!hosted.spec?.channel && !goal.channel);
  return hasNoService && hostedOffer(hosted, goal.version).state === "unknown";
}

function poolEdit(pool: NodePool, version: string, ofControlPlane: string, mirror: string | undefined): ObjectEdit[] {
  const wanted = poolImageOf(pool, version, ofControlPlane);
  const image = wanted && mirrored(wanted, mirror);
  const isAsked = pool.status?.version === version || image === pool.spec?.release?.image;
  return image && !isAsked ? [{ object: pool, spec: { release: { image } } }] : [];
}

function editOf(object: HostedCluster, spec: object): ObjectEdit[] {
  return Object.keys(spec).length > 0 ? [{ object, spec }] : [];
}
