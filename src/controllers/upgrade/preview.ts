import semver from "semver";
import type { ManagedCluster } from "../../api/registration/managed-cluster.ts";
import type { VersionFacts } from "../../clusterversion/facts.ts";
import type { VersionRequest } from "../../clusterversion/request.ts";
import type { Answer } from "./probes.ts";
import { isUnreachable, knownVersionOf } from "./selection.ts";

export interface Outlook {
  readonly from: string | undefined;
  readonly warnings: readonly string[];
}

/** What stands between one cluster and `request`. Without an answer from it, the hub's last word on its version is used. */
export function outlookOf(
  cluster: ManagedCluster,
  request: VersionRequest | undefined,
  answer: Answer | undefined,
): Outlook {
  const facts = typeof answer === "object" ? answer : undefined;
  const hasAccepted = facts?.latest.version === request?.version;
  const reported = hasAccepted ? facts?.completedVersion : facts?.latest.version;
  const from = reported ?? knownVersionOf(cluster);
  const warnings = [
    isUnreachable(cluster) && "the cluster is unreachable",
    typeof answer === "string" && answer,
    ...(request?.version ? stepWarnings(from, request.version, facts) : []),
    facts && request && !hasAccepted && offerWarning(facts, request),
    facts && !facts.latest.isCompleted && `it has not finished updating to ${facts.latest.version}`,
    facts?.conditions.Failing.status === "True" && `it is failing: ${facts.conditions.Failing.message}`,
  ];
  return { from, warnings: warnings.filter((warning) => typeof warning === "string") };
}

function stepWarnings(from: string | undefined, to: string, facts: VersionFacts | undefined): string[] {
  const [start, goal] = [semver.parse(from), new semver.SemVer(to)];
  if (!start) return ["its version is unknown"];
  if (semver.lt(goal, start)) return [`${to} is a downgrade from ${from}`];
  if (goal.major > start.major) return [`${to} is another major version than ${from}`];
  if (goal.minor > start.minor + 1) return [`${to} skips the minor version ${start.major}.${start.minor + 1}`];
  const upgradeable = facts?.conditions.Upgradeable;
  return goal.minor > start.minor && upgradeable?.status === "False"
    ? [`it refuses minor updates: ${upgradeable.message}`]
    : [];
}

function offerWarning(facts: VersionFacts, { version, image, channel, upstream }: VersionRequest): string | false {
  // With an image the cluster needs no offer.
  if (image) return false;
  if (channel && facts.isInChannel === false)
    return `its release is not in the channel ${channel}, so ${version} is not offered`;
  if (facts.offeredImage) return false;
  if (facts.conditionalImage)
    return `${version} is not offered as a recommended update; it needs spec.clusterVersion.image`;
  const keepsSource = (!channel || channel === facts.channel) && (!upstream || upstream === facts.upstream);
  if (keepsSource) return `${version} is not offered in ${facts.channel ?? "any channel"}`;
  return `${version} is not offered in ${facts.channel ?? "any channel"}; what ${channel || upstream} offers shows only after the switch`;
}
