import type { ManifestWork } from "../api/work/manifest-work.ts";
import { clusterVersionStatusIn, type ReportedVersion, reportedVersionIn } from "./feedback.ts";
import type { VersionRequest } from "./request.ts";
import { isAnswered, refusalOf } from "./works.ts";

export interface VersionProgress {
  /** There is no failed state: a cluster never gives up, so only the caller's deadline ends a wait. */
  readonly state: "Initialized" | "Partial" | "Completed";
  readonly verified: boolean;
  readonly message: string;
  /** The message describes a failure, and not just progress. */
  readonly isFailing: boolean;
}

/** A cluster's progress towards `request`, read from the work that carries it. */
export function versionProgressOf(request: VersionRequest, work: ManifestWork | undefined): VersionProgress {
  const asked = (message: string, isFailing = false): VersionProgress => ({
    state: "Initialized",
    verified: false,
    message,
    isFailing,
  });
  if (!isAnswered(work)) return asked("waiting for the cluster's agent");
  const refusal = refusalOf(clusterVersionStatusIn(work));
  if (refusal) return asked(`ClusterVersion was not written: ${refusal}`, true);
  const reportedVersion = reportedVersionIn(work);
  // Feedback lags the write, and until then describes an earlier request.
  if (!reportedVersion || !holds(reportedVersion, request))
    return asked("waiting for the cluster to report its version");

  const { version, isCompleted, verified } = reportedVersion.latest;
  const failure = failureIn(reportedVersion);
  const progressing = reportedVersion.conditions.Progressing.message;
  if (!request.version) {
    const message = `the cluster follows ${request.channel ?? request.upstream}`;
    return { state: "Completed", verified, message, isFailing: false };
  }
  if (version !== request.version)
    return asked(failure ?? `waiting for the cluster to accept ${request.version}`, failure !== undefined);
  return {
    state: isCompleted ? "Completed" : "Partial",
    verified,
    message: failure ?? progressing ?? `${isCompleted ? "at" : "updating to"} ${version}`,
    isFailing: failure !== undefined,
  };
}

function holds(reportedVersion: ReportedVersion, { version, channel, upstream }: VersionRequest): boolean {
  return (
    (!version || reportedVersion.desiredVersion === version) &&
    (!channel || reportedVersion.channel === channel) &&
    (!upstream || reportedVersion.upstream === upstream)
  );
}

const failureConditions = [
  ["Invalid", "True"],
  ["ReleaseAccepted", "False"],
  ["Failing", "True"],
  ["Failing", "Unknown"],
] as const;

function failureIn({ conditions }: ReportedVersion): string | undefined {
  const found = failureConditions.find(([type, status]) => conditions[type].status === status);
  if (!found) return undefined;
  const { reason, message } = conditions[found[0]];
  return `${found.join("=")}${reason ? ` (${reason})` : ""}${message ? `: ${message}` : ""}`;
}
