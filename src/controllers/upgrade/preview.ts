import semver from "semver";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { ReportedVersion } from "../../clusterversion/feedback.ts";
import { knownVersionOf } from "../../clusterversion/installations.ts";
import type { VersionRequest } from "../../clusterversion/request.ts";
import type { ProbeAnswer } from "./probes.ts";
import { isUnreachable } from "./selection.ts";

export interface UpgradePreview {
  readonly from: string | undefined;
  readonly warnings: readonly string[];
}

/**
 * A cluster's version, and warnings about upgrading it to `request`. Without a probe's answer, the version on the hub
 * is used.
 */
export function previewOf(
  cluster: ManagedCluster,
  request: VersionRequest | undefined,
  answer: ProbeAnswer | undefined,
): UpgradePreview {
  const reportedVersion = typeof answer === "object" ? answer : undefined;
  const hasAccepted = reportedVersion?.latest.version === request?.version;
  const reported = hasAccepted ? reportedVersion?.completedVersion : reportedVersion?.latest.version;
  const from = reported ?? knownVersionOf(cluster);
  const warnings = [
    isUnreachable(cluster) && "the cluster is unreachable",
    typeof answer === "string" && answer,
    ...(request?.version ? stepWarnings(from, request.version, reportedVersion) : []),
    reportedVersion && request && !hasAccepted && offerWarning(reportedVersion, request),
    reportedVersion &&
      !reportedVersion.latest.isCompleted &&
      `it has not finished updating to ${reportedVersion.latest.version}`,
    reportedVersion?.conditions.Failing.status === "True" &&
      `it is failing: ${reportedVersion.conditions.Failing.message}`,
  ];
  return { from, warnings: warnings.filter((warning) => typeof warning === "string") };
}

function stepWarnings(from: string | undefined, to: string, reportedVersion: ReportedVersion | undefined): string[] {
  const [start, goal] = [semver.parse(from), new semver.SemVer(to)];
  if (!start) return ["its version is unknown"];
  if (semver.lt(goal, start)) return [`${to} is a downgrade from ${from}`];
  if (goal.major > start.major) return [`${to} is another major version than ${from}`];
  if (goal.minor > start.minor + 1) return [`${to} skips the minor version ${start.major}.${start.minor + 1}`];
  const upgradeable = reportedVersion?.conditions.Upgradeable;
  return goal.minor > start.minor && upgradeable?.status === "False"
    ? [`it refuses minor updates: ${upgradeable.message}`]
    : [];
}

function offerWarning(
  reportedVersion: ReportedVersion,
  { version, image, channel, upstream }: VersionRequest,
): string | false {
  // With an image the cluster needs no offer.
  if (image) return false;
  if (channel && reportedVersion.isInChannel === false)
    return `its release is not in the channel ${channel}, so ${version} is not offered`;
  if (reportedVersion.offeredImage) return false;
  if (reportedVersion.conditionalImage)
    return `${version} is not offered as a recommended update; it needs spec.clusterVersion.image`;
  const keepsSource =
    (!channel || channel === reportedVersion.channel) && (!upstream || upstream === reportedVersion.upstream);
  if (keepsSource) return `${version} is not offered in ${reportedVersion.channel ?? "any channel"}`;
  return `${version} is not offered in ${reportedVersion.channel ?? "any channel"}; what ${channel || upstream} offers shows only after the switch`;
}
