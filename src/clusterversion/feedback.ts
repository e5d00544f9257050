import { clusterVersions } from "../api/upgrade/cluster-version.ts";
import type { ManifestStatus, ManifestWork } from "../api/work/manifest-work.ts";
import { reportedConditions } from "./request.ts";
import { feedbackIn, isAnswered, textIn } from "./works.ts";

export interface ReportedCondition {
  readonly status: string | undefined;
  readonly reason: string | undefined;
  readonly message: string | undefined;
}

/** A cluster's ClusterVersion, as reported in a work's status feedback. */
export interface ReportedVersion {
  readonly clusterID: string | undefined;
  /** The newest entry of its history. */
  readonly latest: { version: string | undefined; isCompleted: boolean; verified: boolean };
  /** The newest version that was rolled out in full. */
  readonly completedVersion: string | undefined;
  readonly desiredVersion: string | undefined;
  /** Whether anything is left of a request in `spec.desiredUpdate`, even without a version. */
  readonly hasDesiredUpdate?: boolean;
  /** Empty if it has been cleared, and undefined if it was never set. */
  readonly desiredArchitecture?: string | undefined;
  readonly channel: string | undefined;
  readonly upstream: string | undefined;
  /** The image of the version asked about, if it is an available update. */
  readonly offeredImage: string | undefined;
  /** The same, if the update is offered but not recommended. */
  readonly conditionalImage: string | undefined;
  /** Whether its release is in the channel asked about. Undefined if the cluster lists no channels. */
  readonly isInChannel: boolean | undefined;
  readonly conditions: Readonly<Record<(typeof reportedConditions)[number], ReportedCondition>>;
}

export function clusterVersionStatusIn(work: ManifestWork): ManifestStatus | undefined {
  return work.status?.resourceStatus?.manifests?.find(({ resourceMeta }) => resourceMeta.kind === clusterVersions.kind);
}

/** Undefined until the agent has answered, and for a cluster that has no ClusterVersion. */
export function reportedVersionIn(work: ManifestWork | undefined): ReportedVersion | undefined {
  if (!isAnswered(work)) return undefined;
  const feedback = feedbackIn(clusterVersionStatusIn(work));
  if (Object.keys(feedback).length === 0) return undefined;
  const text = (name: string): string | undefined => textIn(feedback, name);
  const conditions = reportedConditions.map((type) => [
    type,
    { status: text(`${type}.status`), reason: text(`${type}.reason`), message: text(`${type}.message`) },
  ]);
  return {
    clusterID: text("clusterID"),
    latest: {
      version: text("version"),
      isCompleted: text("state") === "Completed",
      verified: feedback.verified === true,
    },
    completedVersion: text("completedVersion"),
    desiredVersion: text("desiredVersion"),
    hasDesiredUpdate: ["desiredVersion", "desiredForce", "desiredArchitecture", "updateManager"].some(
      (name) => name in feedback,
    ),
    desiredArchitecture: feedback.desiredArchitecture?.toString(),
    channel: text("channel"),
    upstream: text("upstream"),
    offeredImage: text("offeredImage"),
    conditionalImage: text("conditionalImage"),
    isInChannel: text("firstChannel") ? text("listedChannel") !== undefined : undefined,
    conditions: Object.fromEntries(conditions),
  };
}
